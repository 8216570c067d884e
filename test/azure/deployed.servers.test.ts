import { randomUUID } from "node:crypto";
import { describe, expect, inject, test } from "vitest";
import { AUDIENCE } from "../authorization/support.ts";
import { openShell } from "../cli/support.ts";
import { addSite } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";
import type { World } from "../support/world.ts";
import { deploy } from "./deployed.ts";

const [east] = inject("clusters");

async function doctor(world: World, flags = "--timeout 5m", env = {}) {
  const { status, stdout, stderr } = await (await openShell(world)).run(`fleetsync doctor --url -o json ${flags}`, env);
  expect(stderr).toBe("");
  const checks: any[] = JSON.parse(stdout).checks;
  const withStatus = (wanted: string) =>
    Object.fromEntries(
      checks
        .filter((each) => each.status === wanted)
        .map(({ name, message, remedy }) => [name, `${message} ${remedy}`]),
    );
  return { status, ok: Object.keys(withStatus("ok")), warned: withStatus("warning"), failed: withStatus("failed") };
}

const saying = (text: string) => expect.stringContaining(text);

test("with a managed identity and no key at all, the built app delivers a rotation, and its doctor finds nothing", async () => {
  const { world, bus, identity } = await deploy();
  const { vault, entra } = world;
  vault.setSecret("db", "first");
  const site = await addSite(world, east);
  const sync = await site.sync({ mapping: { password: "db" } });
  bus.enqueue("vault-events", vault.newVersionEvent("db", vault.setSecret("db", "second").version));
  await expect.poll(sync.data).toEqual({ password: "second" });
  await expect.poll(() => bus.messages("events").map(({ body }) => body.type)).toContain("FleetSync.Secret.Rotated");
  expect([...identity.resources].sort()).toEqual([
    "https://servicebus.azure.net/",
    "https://storage.azure.com",
    "https://vault.azure.net",
  ]);
  expect(entra.requests.filter(({ kind }) => kind === "token")).toEqual([]);

  const { status, ok, warned, failed } = await doctor(world);
  expect([status, warned, failed]).toEqual([0, {}, {}]);
  const routes = ["trigger work", "trigger requests", "trigger vault-events", "timer"];
  const cluster = `cluster ${site.clusterId.split("/").at(-1)}`;
  expect(ok).toEqual(expect.arrayContaining([...routes, "scaling", "sealing key", "vault team-kv", cluster]));
  expect(["work", "requests", "vault-events"].flatMap(bus.deadLetters)).toEqual([]);
  expect(bus.messages("events").filter(({ body }) => body.type.endsWith("Failure"))).toEqual([]);
});

describe("doctor --url", () => {
  test("names the roles that the template of release 0.1.0 did not give, and one on the sealing vault", async () => {
    const { world, namespace } = await deploy();
    namespace.roles = { sender: ["work", "events"] };
    world.vault.deny(world.app.clientId);
    const { status, failed, ok } = await doctor(world);
    expect([status, ok]).toEqual([1, expect.arrayContaining(["trigger work", "timer"])]);
    expect(failed).toEqual({
      scaling: saying("Azure Service Bus Data Owner"),
      "trigger requests": saying("Azure Service Bus Data Owner"),
      "trigger vault-events": saying("Azure Service Bus Data Owner"),
      "sealing key": saying("Key Vault Secrets User"),
      "vault team-kv": saying("Key Vault Secrets User"),
    });
  });

  test("tells a worker that never starts from a timer that never fires", async () => {
    const noTimer = await deploy({ stalled: ["vault-events"], timer: false });
    // It waits in vain for these two, so it is given little time, and is run again if the others have not made it.
    await expect
      .poll(async () => (await doctor(noTimer.world, "--timeout 3s")).failed)
      .toEqual({
        "trigger vault-events": saying("FLEETSYNC_BUS__fullyQualifiedNamespace"),
        timer: saying("Storage Blob Data Owner"),
      });
  });

  test("does not blame the timer for a work queue that nobody reads", async () => {
    const { world, host } = await deploy({ stalled: ["work"] });
    await host.tick();
    const { failed, ok } = await doctor(world, "--timeout 1s");
    expect([failed["trigger work"], ok]).toEqual([saying("queue-work"), expect.arrayContaining(["timer"])]);
  });

  test.each([
    [{ AZURE_CLIENT_ID: randomUUID() }, "AZURE_CLIENT_ID"],
    [{ FLEETSYNC_SEALING_KEY_URI: "" }, "FLEETSYNC_SEALING_KEY_URI"],
  ])("names what keeps the app from starting: %o", async (settings, named) => {
    const { world } = await deploy({ settings, timer: false });
    expect(await doctor(world)).toMatchObject({ status: 1, ok: [], failed: { start: saying(named) } });
  });

  test("works with serve on SQLite, and only for an Owner", async () => {
    const world = await startWorld({ env: { FLEETSYNC_API_AUDIENCE: AUDIENCE, FLEETSYNC_SWEEP_SECONDS: "1" } });
    expect(await doctor(world)).toMatchObject({ status: 0, ok: expect.arrayContaining(["trigger work", "timer"]) });

    const oid = randomUUID();
    const as = async (aud: string) =>
      doctor(world, undefined, { FLEETSYNC_TOKEN: await world.entra.issueToken({ aud, oid }) });
    expect((await as(AUDIENCE)).failed).toEqual({ "sign-in": expect.stringMatching(`${oid}.*FLEETSYNC_OWNERS`) });
    expect((await as("api://another")).failed).toEqual({ "sign-in": saying("'aud'") });
    const atDashboard = await doctor(world, undefined, { FLEETSYNC_URL: `${world.api.url}/ui/` });
    expect(atDashboard.failed).toEqual({ start: saying(`Try ${world.api.url}.`) });
    await world.stopInstances("SIGKILL");
    expect((await doctor(world)).failed).toEqual({ start: saying("cannot be reached") });
  });
});
