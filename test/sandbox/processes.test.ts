import { existsSync } from "node:fs";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { freePort, startProcess, waitUntilReady } from "../../sandbox/system/processes.ts";

const node = (script: string, ...flags: string[]) =>
  startProcess({ name: "demo", command: process.execPath, args: [...flags, "-e", script] });

const isListening = (port: number) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });

const serverOn = (port: number) => `require('net').createServer((s) => s.destroy()).listen(${port}, '127.0.0.1')`;

test("a process that ends early is reported with its last output", async () => {
  const running = node("console.error('bad flag'); process.exit(3)");
  await expect(waitUntilReady(running, () => false)).rejects.toThrow(
    /demo ended before it was ready \(3\)[^]*bad flag/,
  );
});

test("a missing program is reported", async () => {
  const running = startProcess({ name: "demo", command: "/no/such/program" });
  await expect(waitUntilReady(running, () => false)).rejects.toThrow("ENOENT");
});

test("a process whose probe never answers is stopped at the deadline", async () => {
  const running = node("setInterval(() => {}, 1000)");
  await expect(waitUntilReady(running, () => new Promise(() => {}), 200)).rejects.toThrow("was not ready");
  expect(await running.exited).toBe("SIGKILL");
});

test("stopping a process stops its children", async () => {
  const port = await freePort();
  const running = node(`require('child_process').spawn(process.execPath, ['-e', "${serverOn(port)}"])`);
  await expect.poll(() => isListening(port)).toBe(true);
  await running.stop();
  await expect.poll(() => isListening(port)).toBe(false);
});

test.each(["SIGINT", "SIGKILL"] as const)("no server or directory outlives an owner that gets %s", async (signal) => {
  const port = await freePort();
  const script = `
    import { createScratchDirectory } from "./sandbox/system/cleanup.ts";
    import { startProcess } from "./sandbox/system/processes.ts";
    const { path } = await createScratchDirectory("fleetsync-owner");
    startProcess({ name: "server", command: process.execPath, args: ["-e", "${serverOn(port)}"] });
    console.log("made " + path);`;
  const owner = node(script, "--import=tsx", "--input-type=module");
  onTestFinished(() => owner.stop());
  await waitUntilReady(owner, async () => owner.logTail().includes("made ") && (await isListening(port)) === true);
  const directory = /made (.*)/.exec(owner.logTail())![1]!;
  expect(existsSync(directory)).toBe(true);

  await owner.stop(signal);
  await expect.poll(async () => [await isListening(port), existsSync(directory)]).toEqual([false, false]);
});
