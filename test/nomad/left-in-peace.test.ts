// What others may do to a job without fleetsync replacing its allocations, and what they may not slip past it.

import { afterAll, beforeAll, describe, inject, test } from "vitest";
import { addNomadSite, shellJob, startNomadProxy, useNomad, type NomadSite } from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";

const nomad = useNomad();
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
let proxy: Awaited<ReturnType<typeof startNomadProxy>>;
let site: NomadSite;
beforeAll(async () => {
  proxy = await startNomadProxy(nomad, inject("tls"));
  site = await addNomadSite(world, nomad, { via: proxy });
});
afterAll(() => proxy.stop());

const scaling = (limits = "min = 0\n max = 5") => `scaling {\n ${limits}\n }`;
const RANDOM = 'meta {\n run = uuidv4()\n hash = "v1 ${bcrypt("a", 4)}"\n }';
/** It has no deployment, so it can be scaled at any moment. */
const quick = (name: string, { group = "", ...more }: Parameters<typeof shellJob>[1] = {}) =>
  shellJob(name, { ...more, group: `update {\n max_parallel = 0\n }\n${group}` });

function subject(name: string) {
  const id = `${site.clusterId}/jobs/${name}`;
  const body = (jobspec: unknown, more = {}) => ({
    properties: { jobspec, namespace: site.namespace, detach: true, ...more },
  });
  const job = () => site.call("GET", `/v1/job/${name}`);
  const allocations = async () =>
    ((await site.call("GET", `/v1/job/${name}/allocations`)) as any[])
      .filter(({ DesiredStatus }) => DesiredStatus === "run")
      .sort((a, b) => a.CreateIndex - b.CreateIndex);
  return {
    id,
    job,
    put: (jobspec: unknown, more = {}) => world.api.put(id, body(jobspec, more)),
    whatIf: async (jobspec: unknown) => (await world.api.call("POST", `${id}/whatIf`, body(jobspec))).body.changes,
    counts: async () => (await job()).TaskGroups.map(({ Count }: any) => Count),
    /** The ids of the allocations that the scheduler has brought up to the job's present version. */
    async placed() {
      const { Version } = await job();
      return (await allocations()).filter(({ JobVersion }) => JobVersion === Version).map(({ ID }) => ID);
    },
    scale: (Count: number, Group = "main") => site.call("POST", `/v1/job/${name}/scale`, { Count, Target: { Group } }),
    /** As `nomad job run` does. */
    async run(JobHCL: string) {
      const parsed = await site.call("POST", "/v1/jobs/parse", { JobHCL });
      await site.call("POST", "/v1/jobs", { Job: { ...parsed, Namespace: site.namespace } });
    },
    /** Whether fleetsync has looked at the job as it now is. */
    isSeen: async () => (await world.api.get(id)).properties.status.jobModifyIndex === (await job()).JobModifyIndex,
  };
}

describe.concurrent("a job with random values", () => {
  test("keeps its allocation when it is scaled, and when other drift is repaired", async ({ expect }) => {
    const { id, put, job, placed, scale, isSeen, whatIf } = subject("random");
    const jobspec = quick("random", {
      job: RANDOM,
      group: `count = 1\n${scaling()}`,
      task: "env {\n COIN = substr(uuidv4(), 0, 1)\n }",
    });
    await put(jobspec);
    await expect.poll(placed).toHaveLength(1);
    const [[first], { Meta }] = [await placed(), await job()];

    await scale(2);
    await expect.poll(isSeen).toBe(true);
    expect(await job()).toMatchObject({ Version: 1, Meta });
    expect(await whatIf(jobspec)).toEqual([]);

    await site.call("POST", "/v1/jobs", { Job: { ...(await job()), Priority: 9 } });
    await expect.poll(job).toMatchObject({ Priority: 50, Meta });
    await expect.poll(placed).toEqual([first, expect.any(String)]);

    await site.call("POST", "/v1/jobs", { Job: { ...(await job()), Meta: { ...Meta, run: "edited" } } });
    await expect.poll(job).toMatchObject({ Meta });

    // A changed jobspec draws new ones, as with `nomad job run`.
    await put(`${jobspec}# Again.`);
    expect((await job()).Meta.run).not.toBe(Meta.run);
    await world.api.delete(id);
  });

  test("is adopted as it runs", async ({ expect }) => {
    const { id, put, job, run, scale } = subject("adopted-random");
    const jobspec = quick("adopted-random", { job: RANDOM, group: `count = 1\n${scaling()}` });
    await run(jobspec);
    await scale(0);
    await put(jobspec, { adopt: true });
    expect(await job()).toMatchObject({ Version: 1, TaskGroups: [{ Count: 0 }] });
    await world.api.delete(id);
  });

  test("is registered once when the reply is lost", async ({ expect }) => {
    const { put, job } = subject("lost");
    for (const Version of [0, 1]) {
      proxy.dropNextReply({ method: "POST", path: "/v1/job/lost?" });
      await put(quick("lost", { job: `${RANDOM}\npriority = ${10 + Version}`, group: "count = 0" }));
      expect(await job()).toMatchObject({ Version });
    }
  });
});

describe.concurrent("a scaled group", () => {
  // Nothing can be placed, so no task starts.
  const nowhere = 'datacenters = ["nowhere"]';
  const twoGroups = (name: string, { count = 1, limits = "max = 5" } = {}) => {
    const one = quick(name, { job: nowhere, group: `count = ${count}\n${scaling(limits)}`, script: "echo ${var.tag}" });
    const group = one.slice(one.indexOf('group "main"'), one.lastIndexOf("}"));
    return `variable "tag" {\n default = "2"\n}\n${one.replace(group, () => group + group.replace('"main"', '"other"').replace(/count = \d/, "count = 1"))}`;
  };

  test("keeps its count until the jobspec's own count changes", async ({ expect }) => {
    const { put, job, counts, scale, isSeen } = subject("scaled");
    await put(twoGroups("scaled"), { variables: { tag: "1" } });
    await scale(3);
    await scale(4, "other");
    await expect.poll(isSeen).toBe(true);
    expect(await job()).toMatchObject({ Version: 2 });

    await put(twoGroups("scaled"), { variables: { tag: "2" } });
    expect(await counts()).toEqual([3, 4]);
    expect((await job()).TaskGroups[0].Scaling).toMatchObject({ Min: 1 });
    await put(twoGroups("scaled", { count: 2 }), { variables: { tag: "2" } });
    expect(await counts()).toEqual([2, 4]);
    await put(twoGroups("scaled", { count: 2, limits: "max = 3" }), { variables: { tag: "2" } });
    expect(await counts()).toEqual([2, 3]);
    for (const cooldown of ["1m", "2m"]) {
      await put(twoGroups("scaled", { count: 2, limits: `max = 3\npolicy {\n cooldown = "${cooldown}"\n }` }));
      expect((await job()).TaskGroups[0].Scaling.Policy).toEqual({ cooldown });
    }
  });

  test("comes back at its count after a stop or a purge", async ({ expect }) => {
    const { put, job, scale, isSeen } = subject("stopped");
    await put(twoGroups("stopped"), { variables: { tag: "1" } });
    await scale(3);
    for (const purge of [false, true]) {
      await expect.poll(isSeen).toBe(true);
      await site.call("DELETE", `/v1/job/stopped?purge=${purge}`);
      await expect.poll(job).toMatchObject({ Stop: false, TaskGroups: [{ Count: 3 }, { Count: 1 }] });
    }
  });
});

describe.concurrent("a running job", () => {
  test("that was adopted keeps its allocation when its count goes up", async ({ expect }) => {
    const { id, put, run, placed } = subject("adopted");
    await run(quick("adopted"));
    await expect.poll(placed).toHaveLength(1);
    const [first] = await placed();
    await put(quick("adopted"), { adopt: true });
    await put(quick("adopted", { group: "count = 2" }));
    await expect.poll(placed).toEqual([first, expect.any(String)]);
    await world.api.delete(id);
  });

  test("that is edited between the write and its read-back is repaired", async ({ expect }) => {
    const { put, job, run } = subject("slipped");
    const jobspec = (Priority: number) => quick("slipped", { job: `priority = ${Priority}`, group: "count = 0" });
    for (const Priority of [10, 20]) {
      const write = proxy.holdNextReply({ method: "POST", path: "/v1/job/slipped?" });
      const operation = put(jobspec(Priority));
      await write.reached;
      await run(jobspec(9));
      write.release();
      await operation;
      await expect.poll(job).toMatchObject({ Priority });
    }
  });
});
