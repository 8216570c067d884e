import { beforeAll, describe, test } from "vitest";
import {
  addNomadSite,
  NO_RESCHEDULING,
  shellJob,
  sweeps,
  useNomad,
  variableTemplate,
  type NomadSite,
} from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";

const nomad = useNomad();
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
let site: NomadSite;
beforeAll(async () => void (site = await addNomadSite(world, nomad)));

const idOf = (name: string) => `${site.clusterId}/jobs/${name}`;
const bodyOf = (jobspec: unknown, more = {}) => ({ properties: { jobspec, namespace: site.namespace, ...more } });
const run = (name: string, jobspec: unknown, more = {}) => world.api.attempt("PUT", idOf(name), bodyOf(jobspec, more));
const job = (name: string) => site.call("GET", `/v1/job/${name}`);
const statusOf = async (name: string) => (await world.api.get(idOf(name))).properties.status;
const succeeded = { status: "Succeeded" };
const failure = (code: string, message: RegExp) => ({ status: "Failed", code, message });

async function ending(
  operation: Promise<any>,
  { status, code, message }: { status: string; code?: string; message?: RegExp },
) {
  const { error, ...ended } = await operation;
  const isRight = ended.status === status && error?.code === code && (!message || message.test(error.message));
  return isRight || { status: ended.status, error };
}

describe.concurrent("on a real client", () => {
  test("a task prints a vault secret, and the new value after a rotation", async ({ expect }) => {
    world.vault.setSecret("db", "first");
    await site.sync({ mapping: { password: "db" }, properties: { targetName: "nomad/jobs/api" } });
    const task = variableTemplate("nomad/jobs/api", "password");
    await world.api.put(idOf("api"), bodyOf(shellJob("api", { script: "cat secrets/value; echo; sleep 600", task })));
    expect(await site.call("GET", "/v1/job/api/deployment")).toMatchObject({ Status: "successful" });
    expect(await statusOf("api")).toMatchObject({ health: "Healthy", version: 0 });
    await expect.poll(() => site.output("api")).toBe("first\n");
    await world.rotate("db", "second");
    await expect.poll(() => site.output("api")).toBe("first\nsecond\n");
    await world.api.delete(idOf("api"));
    expect(await job("api")).toMatchObject({ Stop: true, Status: "dead" });
  });

  test("an unchanged job is not registered again, and a restart is not drift", async ({ expect }) => {
    const jobspec = shellJob("steady");
    await world.api.put(idOf("steady"), bodyOf(jobspec));
    const registrations = async () =>
      (await site.call("GET", "/v1/job/steady/evaluations")).filter((each: any) => each.TriggeredBy === "job-register");
    await world.api.put(idOf("steady"), bodyOf(`\uFEFF# A comment.\r\n${jobspec.replaceAll("\n", "\r\n")}`));
    expect(await registrations()).toHaveLength(1);

    const held = await job("steady");
    await site.call("POST", "/v1/jobs", { Job: { ...held, Meta: { ...held.Meta, "fleetsync.restarted": "once" } } });
    await expect.poll(() => statusOf("steady")).toMatchObject({ version: 1, health: "Healthy" });
    expect(await registrations()).toHaveLength(2);
    await world.api.put(idOf("steady"), bodyOf(shellJob("steady", { job: "priority = 60" })));
    expect(await job("steady")).toMatchObject({ Priority: 60, Meta: { "fleetsync.restarted": "once" } });

    await site.call("DELETE", "/v1/job/steady");
    await expect.poll(() => job("steady")).toMatchObject({ Stop: false });
    await world.api.delete(idOf("steady"));
  });

  test("a batch job succeeds when it has ended, and does not run again once it is cleared away", async ({ expect }) => {
    const hcl = `variable "word" {}\n${shellJob("once", { type: "batch", script: "sleep 1; echo ${var.word}" })}`;
    expect(await ending(run("once", hcl, { variables: { word: "done" } }), succeeded)).toBe(true);
    expect(await site.output("once")).toBe("done\n");
    await site.call("DELETE", "/v1/job/once?purge=true");
    await sweeps(world, site.clusterId, 1);
    expect(await ending(run("once", hcl, { variables: { word: "done" } }), succeeded)).toBe(true);
    await expect(job("once")).rejects.toThrow("404");
  });

  const nowhere = 'constraint {\n attribute = "${attr.kernel.name}"\n value = "plan9"\n }';
  test.for([
    ["system", { type: "system" }, succeeded],
    ["sysbatch", { type: "sysbatch", script: "true" }, succeeded],
    ["periodic", { type: "batch", job: 'periodic {\n crons = ["0 0 1 1 *"]\n }' }, succeeded],
    ["idle", { group: "count = 0" }, succeeded],
    ["crashing", { script: "exit 3" }, failure("JobCrashed", /Exit Code: 3/)],
    [
      "crashing-batch",
      { type: "batch", script: "exit 4", group: NO_RESCHEDULING },
      failure("JobCrashed", /Exit Code: 4/),
    ],
    ["crashing-system", { type: "system", script: "exit 5" }, failure("JobCrashed", /Exit Code: 5/)],
    ["unplaced", { job: nowhere }, failure("JobNotPlaced", /plan9/)],
    ["unplaced-system", { type: "system", job: nowhere }, failure("JobNotPlaced", /plan9|eligible/)],
    ["huge", { type: "batch", group: "ephemeral_disk {\n size = 999999999\n }" }, failure("JobNotPlaced", /disk/)],
    ["no-pool", { job: 'node_pool = "missing"' }, failure("NomadRefused", /nonexistent node pool/)],
    ["bad-hcl", { job: "group {" }, failure("InvalidJobspec", /input\.hcl:\d+/)],
    ["moved", { job: 'namespace = "other"' }, failure("JobNamespaceMismatch", /'other'/)],
  ] as const)("the %s job has the right ending", async ([name, shape, expected], { expect }) => {
    expect(await ending(run(name, shellJob(name, shape)), expected)).toBe(true);
    await world.api.delete(idOf(name));
  });

  test("JSON is taken too, and detach ends the operation at registration", async ({ expect }) => {
    const Job = await site.call("POST", "/v1/jobs/parse", { JobHCL: shellJob("json", { job: nowhere }) });
    expect(await ending(run("json", JSON.stringify({ Job }), { detach: true }), succeeded)).toBe(true);
    expect(await ending(run("json", Job, { detach: true }), succeeded)).toBe(true);
    expect(await job("json")).toMatchObject({ Status: "pending", Version: 0 });

    expect((await world.api.call("PUT", idOf("other"), bodyOf(Job))).body.error.code).toBe("JobNameMismatch");
    expect((await world.api.call("PUT", idOf("other"), bodyOf("{ bad"))).body.error.target).toBe("properties.jobspec");
    expect(await ending(run("other", shellJob("json")), failure("JobNameMismatch", /'json'.*'other'/))).toBe(true);
  });

  test("a version that Nomad reverted is not pushed again by the sweep", async ({ expect }) => {
    const group = 'update {\n auto_revert = true\n healthy_deadline = "20s"\n progress_deadline = "0s"\n }';
    await world.api.put(idOf("reverting"), bodyOf(shellJob("reverting", { group })));
    const { error } = await run("reverting", shellJob("reverting", { group, script: "exit 6" }));
    expect(error.message).toMatch(/Exit Code: 6/);
    await expect.poll(async () => (await statusOf("reverting")).message).toMatch(/rolling back/);
    await sweeps(world, site.clusterId, 2);
    expect(await job("reverting")).toMatchObject({ Version: 2 });
  });
});
