import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { kubeconfigFor } from "../../sandbox/kubernetes.ts";
import { startProcess } from "../../sandbox/system/processes.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { keys } from "../../shared/engine/store/keys.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { ids } from "../support/sites.ts";
import { startWorld, useWorld } from "../support/use-world.ts";

const idle = useWorld({ idle: true });

async function failedStart(env: Record<string, string>, args: string[] = [], data = idle.data) {
  const command = [inject("built").bin, "serve", "--port", "0", "--data", data, ...args];
  const running = startProcess({
    name: "serve",
    command: process.execPath,
    args: command,
    env: { ...process.env, ...env },
  });
  expect(await running.exited).toBe(1);
  expect(running.logTail()).not.toMatch(/hunter2|\n\s+at /);
  return running.logTail();
}

test.each([
  ["FLEETSYNC_SWEEP_SECONDS", { FLEETSYNC_SWEEP_SECONDS: "5m" }, []],
  ["FLEETSYNC_VAULTS", { FLEETSYNC_VAULTS: "{hunter2" }, []],
  ["FLEETSYNC_TOKEN", { FLEETSYNC_TOKEN: "hunter2 with spaces" }, []],
  ["FLEETSYNC_SEALING_KEY_URI", { FLEETSYNC_SEALING_KEY_URI: "hunter2" }, []],
  ["AZURE_TENANT_ID", { AZURE_CLIENT_SECRET: "hunter2" }, []],
  ["FLEETSYNC_TABLES", {}, ["--backend", "azure"]],
  ["--tls-key", {}, ["--tls-cert", "cert.pem"]],
  ["--port", {}, ["--port", "http"]],
])("a bad %s stops the start, and is named", async (name, env, args) => {
  expect(await failedStart(env, args)).toContain(name);
});

test("data of a newer format stops the start", async () => {
  const { data } = await startWorld({ idle: true });
  const store = openSqliteStore(systemRuntime(), join(data, "fleetsync.db"));
  await store.commit([{ kind: "put", key: keys.format, value: { version: 99 } }]);
  await store.close();
  expect(await failedStart({}, [], data)).toMatch(/format 99.*newer release/);
});

test("without a token it makes one that only its owner can read, and /healthz needs none", async () => {
  const world = await startWorld({ env: { FLEETSYNC_TOKEN: "" } });
  for (const file of ["token", "sealing.key", "fleetsync.db"])
    expect(statSync(join(world.data, file)).mode & 0o777).toBe(0o600);
  const token = readFileSync(join(world.data, "token"), "utf8").trim();
  await world.restart();
  expect((await world.api.call("GET", "/events", undefined, { token })).status).toBe(200);
  expect((await world.api.call("GET", "/healthz", undefined, { token: null })).status).toBe(200);
  expect(world.log()).not.toContain(token);
});

test("SIGTERM lets work under way end, and exits with 0", async () => {
  const world = await startWorld();
  world.vault.setSecret("kubeconfig", "not one");
  const hold = world.vault.holdNextRead("kubeconfig");
  const properties = { kubeconfigSecretUri: `${world.vault.url}/secrets/kubeconfig` };
  await world.api.call("PUT", ids.cluster(world.group, "a"), { location: "x", properties });
  await hold.reached;
  const [instance] = world.instances;
  process.kill(instance.pid!, "SIGTERM");
  await expect
    .poll(() =>
      fetch(`${instance.url}/healthz`).then(
        () => "open",
        () => "closed",
      ),
    )
    .toBe("closed");
  hold.release();
  expect(await instance.exited).toBe(0);
  expect(world.log()).toMatch(/draining[^]*An operation ended[^]*has stopped/);
});

test("a line added to the key file rotates it, and a lost key is mended by sending the credential again", async () => {
  const world = await startWorld({
    env: { FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "0.1", FLEETSYNC_SWEEP_SECONDS: "0.3" },
  });
  const [id, keyFile] = [ids.cluster(world.group, "a"), join(world.data, "sealing.key")];
  // The vault stand-in is no API server, and says so only to a client that could open its kubeconfig.
  const body = {
    location: "x",
    properties: { kubeconfig: kubeconfigFor({ name: "a", url: world.vault.url, ca: inject("tls").ca }, "token") },
  };
  const opened = { error: { code: "ClusterAuthenticationFailed" } };
  expect(await world.api.attempt("PUT", id, body)).toMatchObject(opened);
  const store = openSqliteStore(systemRuntime(), join(world.data, "fleetsync.db"));
  const sealedUnder = async () => (await store.get<any>(keys.resourceOf(id)))?.value.sealed.split(".")[1];
  const firstKey = await sealedUnder();

  appendFileSync(keyFile, `${"n".repeat(32)}\n`);
  await world.restart();
  await expect.poll(sealedUnder).not.toBe(firstKey);
  await store.close();
  writeFileSync(keyFile, "n".repeat(32));
  await world.restart();
  expect(await world.api.attempt("PUT", id, { location: "x" })).toMatchObject(opened);

  writeFileSync(keyFile, "x".repeat(32));
  await world.restart();
  expect((await world.api.call("PUT", id, { location: "x" })).body.error.code).toBe("SealingKeyUnavailable");
  expect(await world.api.attempt("PUT", id, body)).toMatchObject(opened);
});
