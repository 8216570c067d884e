import { beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { nomadWorkload } from "../../shared/delivery/workloads/nomad.ts";
import { ClusterHttp } from "../../shared/providers/net/cluster-http.ts";
import { socketTransport } from "../../shared/providers/net/socket-transport.ts";
import { NomadClient } from "../../shared/providers/nomad/client.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import {
  addNomadSite,
  NO_RESCHEDULING,
  shellJob,
  startNomadProxy,
  useNomad,
  type NomadSite,
  type ShellJob,
} from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";
import { storeSecret } from "./support.ts";

const nomad = useNomad();
const world = useWorld();
let site: NomadSite;
beforeAll(async () => void (site = await addNomadSite(world, nomad)));

async function runJob(at: NomadSite, options: ShellJob = {}, name = unique("job")) {
  const Source = shellJob(name, options);
  const Job = await at.call("POST", "/v1/jobs/parse", { JobHCL: Source });
  await at.call("POST", "/v1/jobs", { Job, Submission: { Source, Format: "hcl2" } });
  const runtime = systemRuntime();
  const connection = { name: "nomad", url: nomad.url, tls: { ca: nomad.ca }, token: at.token };
  const client = new NomadClient(new ClusterHttp(runtime, "nomad", socketTransport(runtime, connection)), connection);
  const workload = nomadWorkload({ name: "nomad", client, runtime }, at.namespace, name);
  const health = async () => (await workload.inspect())?.health;
  const state = async () => (await health())?.state ?? "missing";
  return { name, Source, workload, health, state, read: () => at.call("GET", `/v1/job/${name}`) };
}

test("a Variable is shaped like a Secret, and whatIf tells what would change", async () => {
  const [db, stem] = [storeSecret(world, '{"id": 9007199254740993}'), unique("found")];
  world.vault.setSecret(`${stem}-a`, "a");
  const properties = {
    objectSecretMapping: [{ sourcePath: db, targetKey: "id", property: "id" }],
    templates: { url: `db/{{ ${db}.id }}`, plain: "text" },
    find: { namePrefix: stem },
    secretLabels: { passed: "over" },
  };
  const sync = await site.prepare({ mapping: {}, objects: [db], properties });
  const whatIf = async () => (await world.api.call("POST", `${sync.id}/whatIf`, sync.body)).body.changes;
  expect(await whatIf()).toMatchObject([{ action: "Create", keys: [`${stem}-a`, "id", "plain", "url"] }]);
  await world.api.put(sync.id, sync.body);
  expect(await whatIf()).toEqual([]);

  await world.rotate(`${stem}-b`, "b");
  const shaped = { id: "9007199254740993", url: "db/9007199254740993", [`${stem}-b`]: "b" };
  await expect.poll(sync.data).toEqual({ ...shaped, plain: "text", [`${stem}-a`]: "a" });
  world.vault.deleteSecret(`${stem}-a`);
  expect(await whatIf()).toMatchObject([{ action: "Remove", keys: [`${stem}-a`] }]);
  await world.api.patch(sync.id, { properties: { templates: { plain: null } } });
  expect(await sync.data()).toEqual(shaped);
});

test("a job rolls once for each change, also across a crash, and keeps its source and its Meta", async () => {
  const proxy = await startNomadProxy(nomad, inject("tls"));
  onTestFinished(proxy.stop);
  const proxied = await addNomadSite(world, nomad, { via: proxy });
  const job = await runJob(proxied, { job: 'meta {\n team = "shop"\n}' });
  const name = storeSecret(world, "A");
  const restart = [job.workload.ref, { kind: "Deployment", name: "passed-over" }];
  const sync = await proxied.sync({ mapping: { pw: name }, properties: { restart } });
  async function versionAfter({ version }: { version: string }) {
    await expect.poll(async () => (await sync.status()).objects[0].version).toBe(version);
    await expect.poll(() => sync.condition("Restarted")).toMatchObject({ status: "True" });
    return (await job.read()).Version;
  }
  expect(await versionAfter(await world.rotate(name, "A"))).toBe(0);
  expect(await versionAfter(await world.rotate(name, "B"))).toBe(1);

  const hold = proxy.holdNext({ method: "POST", path: "/v1/job/" });
  const back = await world.rotate(name, "A");
  await hold.reached;
  const late = proxy.requests.findLast(({ method }) => method === "POST")!;
  await world.restart();
  expect(await versionAfter(back)).toBe(2);
  expect(await versionAfter(await world.rotate(name, "C"))).toBe(3);
  hold.release();
  await expect.poll(() => late.status).toBeGreaterThanOrEqual(400);

  const Meta = { team: "shop", "fleetsync.restarted": expect.stringMatching(/:3$/) };
  expect(await job.read()).toMatchObject({ Version: 3, Meta });
  expect((await proxied.call("GET", `/v1/job/${job.name}/submission?version=3`)).Source).toBe(job.Source);
  await proxied.call("DELETE", `/v1/job/${job.name}?purge=true`);
});

test("a job is healthy only while its present version runs", async () => {
  const job = await runJob(site);
  await expect.poll(job.state).toBe("healthy");
  const stale = (await job.workload.read())!;
  expect(await stale.restart("first")).toBe(true);
  expect(await job.state()).toBe("progressing");
  expect(await stale.restart("late")).toBe(false);
  await expect.poll(job.state).toBe("healthy");

  const allocations = await site.call("GET", `/v1/job/${job.name}/allocations`);
  expect(allocations).toHaveLength(2);
  const { ID } = allocations.find((each: any) => each.ClientStatus === "running");
  await site.call("POST", `/v1/client/allocation/${ID}/signal`, { Signal: "SIGKILL" });
  await expect.poll(job.state).not.toBe("healthy");

  await site.call("DELETE", `/v1/job/${job.name}`);
  expect(await job.health()).toMatchObject({ state: "failed", problem: expect.stringContaining("stopped") });
  await site.call("DELETE", `/v1/job/${job.name}?purge=true`);
  expect(await job.state()).toBe("missing");
});

test("a deployment that Nomad reverted has failed, however well the old version runs", async () => {
  const group = "update {\n auto_revert = true\n}";
  const job = await runJob(site, { group });
  await expect.poll(job.state).toBe("healthy");
  await runJob(site, { group, script: "exit 1" }, job.name);
  const deployment = () => site.call("GET", `/v1/job/${job.name}/deployment`);
  await expect.poll(deployment).toMatchObject({ JobVersion: 1 });
  await site.call("POST", `/v1/deployment/fail/${(await deployment()).ID}`, { DeploymentID: (await deployment()).ID });
  await expect.poll(deployment).toMatchObject({ JobVersion: 2, Status: "successful" });
  expect(await job.state()).toBe("failed");
  await site.call("DELETE", `/v1/job/${job.name}?purge=true`);
});

test("a service that has crashed has failed at once, and a restart runs it again", async () => {
  const job = await runJob(site, { group: NO_RESCHEDULING, script: "echo ran; exit 3" });
  await expect.poll(job.health).toEqual({ state: "failed", problem: expect.stringContaining("Exit Code: 3") });
  await expect.poll(job.read).toMatchObject({ Status: "dead" });
  expect(await (await job.workload.read())!.restart("stamp")).toBe(true);
  await expect.poll(() => site.output(job.name)).toBe("ran\nran\n");
  await site.call("DELETE", `/v1/job/${job.name}?purge=true`);
});

test("a system job is healthy when it runs, and a batch job that has ended is not run again", async () => {
  const [system, batch] = [
    await runJob(site, { type: "system" }),
    await runJob(site, { type: "batch", script: "true" }),
  ];
  await expect.poll(system.state).toBe("healthy");
  await expect.poll(batch.read).toMatchObject({ Status: "dead" });
  expect(await (await batch.workload.read())!.restart("stamp")).toBe(true);
  expect(await batch.read()).toMatchObject({ Version: 0 });
  expect(await batch.state()).toBe("healthy");
});
