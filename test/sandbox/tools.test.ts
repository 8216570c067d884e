import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";
import type { Tool } from "../../sandbox/tools/catalog.ts";
import { ensureTool, ensureTools } from "../../sandbox/tools/index.ts";

const PROGRAM = "#!/bin/sh\necho hello$GREETED\n";
// PROGRAM as pkg/demo, in a zip with no compression.
const ZIP =
  "UEsDBBQAAAAAAG8wmV0SHgT6HQAAAB0AAAAIAAAAcGtnL2RlbW8jIS9iaW4vc2gKZWNobyBoZWxsbyRHUkVFVEVEClBLAQIUAxQAAAAAAG8wmV0SHgT6HQAAAB0AAAAIAAAAAAAAAAAAAACAAQAAAABwa2cvZGVtb1BLBQYAAAAAAQABADYAAABDAAAAAAA=";

const sha256 = (bytes: Buffer | string) => createHash("sha256").update(bytes).digest("hex");
const outputOf = (program: string) => execFileSync(program, { encoding: "utf8" }).trim();

async function setUp(fileName = "demo.tar.gz") {
  const { path, remove } = await createScratchDirectory("fleetsync tools");
  onTestFinished(remove);
  for (const folder of ["bin", "pkg"]) mkdirSync(join(path, folder));
  writeFileSync(join(path, "pkg/demo"), PROGRAM);
  const files: Record<string, Buffer | string> = {
    demo: PROGRAM,
    "demo.tar.gz": execFileSync("tar", ["-czf", "-", "-C", path, "pkg"]),
    "demo.zip": Buffer.from(ZIP, "base64"),
  };
  const hash = sha256(files[fileName]!);
  files.sums = fileName === "demo" ? hash : `${sha256("other")}  other.zip\r\n${hash} *${fileName}\r\n`;
  const server = createServer(({ url = "" }, response) => {
    const file = files[url.slice(1)];
    response.writeHead(file ? 200 : 404).end(file);
  });
  const { url, stop } = await listenOnLoopback(server, "http");
  onTestFinished(stop);

  const member = fileName === "demo" ? undefined : "pkg/demo";
  const tool: Tool = {
    name: "demo",
    conda: { name: "demo-package", version: "1.2.3", env: () => ({ GREETED: " it's conda" }) },
    release: () => ({ url: `${url}/${fileName}`, checksumsUrl: `${url}/sums`, member }),
  };
  const progress: string[] = [];
  const env = { PATH: join(path, "bin"), FLEETSYNC_CACHE_DIR: join(path, "cache") };
  const options = { env, platform: { os: "linux", arch: "amd64" }, onProgress: (line: string) => progress.push(line) };
  return {
    path,
    files,
    progress,
    env,
    ensure: () => ensureTool(tool, options),
    cached: () => readdirSync(join(path, "cache/tools/linux-amd64")),
    putOnPath: (name: string, text: string) => writeFileSync(join(path, "bin", name), text, { mode: 0o755 }),
  };
}

test("a program on PATH is used as it is", async () => {
  const { ensure, putOnPath, path, progress } = await setUp();
  putOnPath("demo", PROGRAM);
  expect(await ensure()).toBe(join(path, "bin/demo"));
  expect(progress).toEqual([]);
});

test.each(["demo", "demo.tar.gz", "demo.zip"])(
  "the release %s is verified, and then comes from the cache",
  async (name) => {
    const { ensure, files, progress } = await setUp(name);
    const program = await ensure();
    expect(outputOf(program)).toBe("hello");
    expect(progress[0]).toContain("Installing demo");
    delete files[name];
    expect(await ensure()).toBe(program);
  },
);

test.each([
  ["demo.tar.gz", "cut short", "does not match its published checksum"],
  ["sums", `${sha256("other")}  other.zip`, "has no checksum for demo.tar.gz"],
  ["sums", "", "answered 404"],
])("a bad %s leaves nothing behind, and the next try works", async (name, content, message) => {
  const { ensure, files, cached } = await setUp();
  const good = files[name]!;
  files[name] = content;
  await expect(ensure()).rejects.toThrow(message);
  expect(cached()).toEqual([]);
  files[name] = good;
  expect(outputOf(await ensure())).toBe("hello");
});

test("installs at the same time agree on one copy", async () => {
  const { ensure, cached } = await setUp();
  const programs = await Promise.all([ensure(), ensure(), ensure()]);
  expect(new Set(programs).size).toBe(1);
  expect(outputOf(programs[0])).toBe("hello");
  expect(cached()).toEqual(["demo-1.2.3", expect.stringContaining("demo-files")]);
});

test("a cache that lost its files is filled again", async () => {
  const { ensure } = await setUp();
  rmSync(dirname(await ensure()), { recursive: true });
  expect(outputOf(await ensure())).toBe("hello");
});

test("conda-forge comes before the release, pinned and as the only channel", async () => {
  const { ensure, putOnPath, path } = await setUp();
  const install = `mkdir -p "$4/bin"; cp "${path}/pkg/demo" "$4/bin"; chmod +x "$4/bin/demo"`;
  putOnPath("mamba", `#!/bin/sh\necho "$@" > "${path}/args"; ${install}`);
  expect(outputOf(await ensure())).toBe("hello it's conda");
  expect(readFileSync(join(path, "args"), "utf8")).toContain(
    "--override-channels --channel conda-forge demo-package=1.2.3",
  );
});

test("a conda install that stops halfway gives way to the release", async () => {
  const { ensure, putOnPath, cached } = await setUp();
  putOnPath("conda", `#!/bin/sh\nmkdir -p "$4/bin"; exit 1`);
  expect(outputOf(await ensure())).toBe("hello");
  expect(cached()).toHaveLength(2);
});

test.each([
  ["darwin", /kube-apiserver .* no download for darwin\/arm64.*micromamba/],
  ["win32", /WSL/],
])("%s, with no such binary, is told what to do", async (os, message) => {
  const { env } = await setUp();
  await expect(ensureTools(["kube-apiserver"], { env, platform: { os, arch: "arm64" } })).rejects.toThrow(message);
});
