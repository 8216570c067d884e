// What fleetsync relies on in Nomad, for the model and the real one alike. Real tasks run, so it covers the
// scheduler too. Nothing here checks the model's delays, or that it forgets old allocations.
import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { parsed, until, type Side } from "./side.ts";

export interface NomadSide extends Side {
  addNamespace(name: string): Promise<void>;
}

const SECOND_NS = 1e9;

/** A model must be told what becomes of these. */
export const SCRIPTS = { stays: "exec sleep 600", crashes: "exit 1", ends: "exit 0" };
export const NEEDED_VARIABLE = "nomad/jobs/app";

interface JobOptions {
  script?: string;
  task?: object;
  update?: object;
  count?: number;
  reschedules?: boolean;
}

/** Its task is not restarted, so that a crash shows at once. */
function jobspec(
  fields: Record<string, unknown> = {},
  { script = SCRIPTS.stays, task, update, count, reschedules }: JobOptions = {},
) {
  const Config = { command: "/bin/sh", args: ["-c", script] };
  const Resources = { CPU: 1, MemoryMB: 32 };
  // On a busy machine Nomad can take over a second to see a task end, and would call a crashed one healthy meanwhile.
  const MinHealthyTime = script === SCRIPTS.crashes ? 60 * SECOND_NS : SECOND_NS / 2;
  const group = {
    Name: "web",
    Count: count,
    Update: fields.Type === "batch" ? undefined : { MinHealthyTime, ...update },
    RestartPolicy: { Attempts: 0, Mode: "fail" },
    ReschedulePolicy: reschedules ? undefined : { Attempts: 0, Unlimited: false },
    // Nomad refuses a progress deadline that is shorter than the kill timeout.
    Tasks: [{ Name: "main", Driver: "raw_exec", Config, KillTimeout: SECOND_NS, Resources, ...task }],
  };
  return { ID: "app", TaskGroups: [group], ...fields };
}

/** For tests of the servers alone: it starts no task. */
const idle = (fields = {}) => jobspec(fields, { count: 0 });

export function nomadContract(side: NomadSide, { concurrent = false } = {}) {
  async function call(method: string, path: string, body?: unknown, token = side.token) {
    const headers = { "x-nomad-token": token, "content-type": "application/json" };
    return parsed(await side.send({ method, path, headers, body: JSON.stringify(body) }));
  }

  function within(namespace: string) {
    const send = (method: string, path: string, body?: unknown) =>
      call(method, `${path}${path.includes("?") ? "&" : "?"}namespace=${namespace}`, body);
    const read = async (below = "") => (await send("GET", `/v1/job/app${below}`)).body;
    const write = (below: string, Job: object, more: object) =>
      send("POST", `/v1/job/app${below}`, { Job: { ...Job, Namespace: namespace }, ...more });
    const ofVersion = async (below: string, version: number) =>
      (await read(below)).find(({ JobVersion }: any) => JobVersion === version);
    return {
      namespace,
      send,
      read,
      put: (path: string, Items: object) => send("PUT", `/v1/var/${path}`, { Items }),
      register: (job: object, JobModifyIndex?: number, Submission?: object) =>
        write("", job, { EnforceIndex: JobModifyIndex !== undefined, JobModifyIndex, Submission }),
      plan: async (job: object) => (await write("/plan", job, { Diff: true })).body.Diff,
      jobIs: (status: string) => until(side, read, (job) => job.Status === status),
      deploymentIs: (version: number, status: string) =>
        until(
          side,
          () => ofVersion("/deployments", version),
          (found) => found?.Status === status,
        ),
      allocationIs: (version: number, status: string) =>
        until(
          side,
          () => ofVersion("/allocations", version),
          (found) => found?.ClientStatus === status,
        ),
    };
  }

  async function inNewNamespace() {
    const namespace = `contract-${randomBytes(5).toString("hex")}`;
    await side.addNamespace(namespace);
    return within(namespace);
  }

  const says = (status: number, words: RegExp) => ({ status, body: expect.stringMatching(words) });

  describe("the server", () => {
    const WRONG = "11111111-1111-4111-8111-111111111111";

    test("names its leader to anyone, and describes a valid token", async () => {
      expect(await call("GET", "/v1/status/leader", undefined, WRONG)).toEqual(says(200, /:\d+$/));
      expect(await call("GET", "/v1/acl/token/self")).toMatchObject({ status: 200, body: { ExpirationTime: null } });
    });

    test.each(["/v1/acl/token/self", "/v1/namespace/default", "/v1/vars", "/v1/var/a", "/v1/jobs", "/v1/job/a"])(
      "refuses %s to a wrong token",
      async (path) => expect(await call("GET", path, undefined, WRONG)).toEqual(says(403, /^Permission denied/)),
    );

    test("serves its own region only", async () => {
      expect((await call("GET", "/v1/vars?region=global")).status).toBe(200);
      expect(await call("GET", "/v1/status/leader?region=mars")).toEqual(says(500, /No path to region/));
    });

    test("tells whether a namespace exists", async () => {
      const { namespace: Name } = await inNewNamespace();
      expect(await call("GET", `/v1/namespace/${Name}`)).toMatchObject({ status: 200, body: { Name } });
      expect((await call("GET", "/v1/namespaces")).body).toContainEqual(expect.objectContaining({ Name }));
      expect((await call("GET", "/v1/namespace/missing")).status).toBe(404);
    });
  });

  describe("a Variable", () => {
    test("is replaced whole, and even equal items move its index", async () => {
      const { put, send } = await inNewNamespace();
      expect((await send("GET", "/v1/var/a/b")).status).toBe(404);
      const first = (await put("a/b", { x: "1", y: "2" })).body;
      expect(first).toMatchObject({ Path: "a/b", ModifyIndex: first.CreateIndex });
      expect(new Date(first.CreateTime / 1e6).getUTCFullYear()).toBeGreaterThan(2020);
      const second = (await put("a/b", { x: "1" })).body;
      const third = (await put("a/b", { x: "1" })).body;
      expect(third.ModifyIndex).toBeGreaterThan(second.ModifyIndex);
      const { body } = await send("GET", "/v1/var/a/b");
      expect(body.Items).toEqual({ x: "1" });
      const { CreateIndex, CreateTime } = first;
      expect(body).toMatchObject({ CreateIndex, CreateTime, ModifyIndex: third.ModifyIndex });
    });

    test("is written only at the index that cas names, and a conflict shows its items", async () => {
      const { put } = await inNewNamespace();
      expect((await put("a?cas=5", { x: "0" })).status).toBe(409);
      const { ModifyIndex } = (await put("a?cas=0", { x: "1" })).body;
      expect(await put("a?cas=0", { x: "2" })).toEqual(says(409, /"Items":{"x":"1"}/));
      expect((await put(`a?cas=${ModifyIndex}`, { x: "3" })).status).toBe(200);
      expect(await put(`a?cas=${ModifyIndex}`, { x: "3" })).toEqual(says(409, /"Items":{"x":"3"}/));
    });

    test("is deleted only at the index that cas names, and its successor is another", async () => {
      const { put, send } = await inNewNamespace();
      const remove = async (query = "") => (await send("DELETE", `/v1/var/a${query}`)).status;
      const stale = (await put("a", { x: "1" })).body;
      const { ModifyIndex } = (await put("a", { x: "2" })).body;
      expect([await remove(`?cas=${stale.ModifyIndex}`), await remove("?cas=0")]).toEqual([409, 409]);
      expect(await send("DELETE", `/v1/var/a?cas=${ModifyIndex}`)).toEqual({ status: 204, body: "" });
      expect([await remove(`?cas=${ModifyIndex}`), await remove("?cas=0"), await remove()]).toEqual([409, 204, 204]);
      expect((await put("a?cas=0", { x: "2" })).body.CreateIndex).toBeGreaterThan(ModifyIndex);
    });

    test("is listed by namespace and prefix, in order and without its items", async () => {
      const { put, send } = await inNewNamespace();
      await (await inNewNamespace()).put("a/other", { x: "1" });
      expect((await send("GET", "/v1/vars")).body).toEqual([]);
      for (const path of ["b", "a/2", "ab"]) await put(path, { x: "1" });
      const { Items, ...stub } = (await put("a/1", { x: "1" })).body;
      const { body } = await send("GET", "/v1/vars?prefix=a%2F");
      expect(body).toEqual([stub, expect.objectContaining({ Path: "a/2" })]);
      expect((await send("GET", "/v1/vars")).body.map(({ Path }: any) => Path)).toEqual(["a/1", "a/2", "ab", "b"]);
    });

    test("is listed across namespaces, each with its own", async () => {
      const prefix = `across-${randomBytes(5).toString("hex")}`;
      const both = [await inNewNamespace(), await inNewNamespace()];
      for (const { put } of both) await put(`${prefix}-a`, { x: "1" });
      const { body } = await call("GET", `/v1/vars?namespace=*&prefix=${prefix}`);
      expect(body.map(({ Namespace }: any) => Namespace)).toEqual(both.map(({ namespace }) => namespace).sort());
    });

    test("is accepted in a namespace that does not exist", async () => {
      const { put, send } = within("contract-missing");
      expect((await put("a", { x: "1" })).status).toBe(200);
      expect((await send("GET", "/v1/var/a")).body.Items).toEqual({ x: "1" });
    });

    test("needs a plain path, and items of at most 64 KiB", async () => {
      const { put } = await inNewNamespace();
      expect((await put("a", { x: "x".repeat(65_535) })).status).toBe(200);
      const replies = [await put("a.b", { x: "1" }), await put("a", {}), await put("a", { x: "x".repeat(65_536) })];
      expect(replies.map(({ status }) => status)).toEqual([400, 400, 400]);
    });
  });

  describe("a job", () => {
    test("that is missing has nothing, and can be stopped", async () => {
      const { send, read } = await inNewNamespace();
      expect((await send("GET", "/v1/job/app")).status).toBe(404);
      for (const below of ["/evaluations", "/deployments", "/allocations"]) expect(await read(below)).toEqual([]);
      expect((await send("GET", "/v1/job/app/submission?version=0")).status).toBe(404);
      for (const purge of [false, true]) expect((await send("DELETE", `/v1/job/app?purge=${purge}`)).status).toBe(200);
    });

    test("needs a namespace, a group, and the id in its path", async () => {
      expect(await within("contract-missing").register(idle())).toEqual(says(500, /nonexistent namespace/));
      const { register } = await inNewNamespace();
      expect(await register(idle({ TaskGroups: [] }))).toEqual(says(500, /Missing job task groups/));
      expect((await register(idle({ ID: "other" }))).status).toBe(400);
    });

    test("is registered only at the index that is enforced", async () => {
      const { namespace, register, read } = await inNewNamespace();
      const conflict = says(500, /Enforcing job modify index/);
      expect(await register(idle(), 5)).toEqual(conflict);
      expect((await register(idle(), 0)).status).toBe(200);
      const first = await read();
      const { CreateIndex, JobModifyIndex } = first;
      const stub = { ID: "app", Namespace: namespace, Type: "service", Stop: false, CreateIndex, JobModifyIndex };
      expect(first).toMatchObject({ ...stub, Version: 0, Meta: null, Periodic: null, ParameterizedJob: null });
      expect((await call("GET", "/v1/jobs?namespace=*")).body).toContainEqual(expect.objectContaining(stub));
      expect(await register(idle(), 0)).toEqual(conflict);
      expect((await register(idle({ Meta: { a: "1" } }), JobModifyIndex)).status).toBe(200);
      expect(await register(idle({ Meta: { a: "2" } }), JobModifyIndex)).toEqual(conflict);
      expect(await read()).toMatchObject({ CreateIndex, Version: 1, Meta: { a: "1" } });
    });

    test("that is unchanged keeps its version and index, but is evaluated", async () => {
      const { register, read } = await inNewNamespace();
      await register(idle());
      const { JobModifyIndex } = await read();
      for (const same of [idle({ Meta: {} }), await read()]) {
        const before = await read();
        const { body } = await register(same, JobModifyIndex);
        const after = await read();
        expect(after).toMatchObject({ Version: 0, JobModifyIndex });
        // Despite its name it is the job's ModifyIndex, which the scheduler may move at any moment.
        expect(body.JobModifyIndex).toBeGreaterThanOrEqual(before.ModifyIndex);
        expect(body.JobModifyIndex).toBeLessThanOrEqual(after.ModifyIndex);
        const evaluation = { ID: body.EvalID, TriggeredBy: "job-register" };
        expect(await read("/evaluations")).toContainEqual(expect.objectContaining(evaluation));
      }
    });

    test("that changes gets the index in the reply", async () => {
      const { register, read } = await inNewNamespace();
      for (const a of ["1", "2"]) {
        const { body } = await register(idle({ Meta: { a } }));
        expect(await read()).toMatchObject({ JobModifyIndex: body.JobModifyIndex });
      }
    });

    test("with a scaling block takes its minimum from its count, and is always planned as edited", async () => {
      const { register, read, plan } = await inNewNamespace();
      const scalable = { ID: "app", TaskGroups: [{ ...idle().TaskGroups[0], Scaling: { Max: 5 } }] };
      await register(scalable);
      expect((await read()).TaskGroups).toMatchObject([{ Scaling: { Min: 0, Max: 5 } }]);
      const Objects = [{ Type: "Edited", Name: "Scaling", Fields: null, Objects: null }];
      expect(await plan(scalable)).toMatchObject({ Type: "Edited", TaskGroups: [{ Type: "Edited", Objects }] });
    });

    test("has a plan that names what would change, and changes nothing", async () => {
      const { register, read, plan } = await inNewNamespace();
      expect((await plan(idle())).Type).toBe("Added");
      await register(idle({ Meta: { a: "1" } }));
      expect((await plan(idle({ Meta: { a: "1" } }))).Type).toBe("None");
      expect(await plan(idle({ Meta: { b: "1" } }))).toMatchObject({
        Type: "Edited",
        Fields: [
          { Type: "Deleted", Name: "Meta[a]" },
          { Type: "Added", Name: "Meta[b]" },
        ],
        TaskGroups: [{ Type: "None", Name: "web" }],
      });
      const regrouped = await plan(jobspec({ Meta: { a: "1" } }));
      expect(regrouped).toMatchObject({ Type: "Edited", Fields: null, TaskGroups: [{ Type: "Edited", Name: "web" }] });
      expect((await read()).Version).toBe(0);
    });

    test("keeps each version's source, and one that is registered with none takes the first version's", async () => {
      const { register, read, send } = await inNewNamespace();
      const source = (Source: string) => ({ Source, Format: "json", Variables: "" });
      await register(idle(), undefined, source("first"));
      await register(idle({ Meta: { a: "1" } }), undefined, source("second"));
      await send("DELETE", "/v1/job/app?purge=false");
      await register({ ...(await read()), Stop: false });
      const kept = await Promise.all([0, 1, 2, 3].map((version) => read(`/submission?version=${version}`)));
      expect(kept).toMatchObject(["first", "second", "second", "first"].map(source));

      const bare = await inNewNamespace();
      await bare.register(idle());
      expect((await bare.send("GET", "/v1/job/app/submission?version=0")).status).toBe(404);
    });

    test("gets a version for each stop, and starts anew after a purge", async () => {
      const { register, read, send, plan, jobIs } = await inNewNamespace();
      await register(idle());
      const first = await read();
      await send("DELETE", "/v1/job/app?purge=false");
      const stopped = await jobIs("dead");
      expect(stopped).toMatchObject({ Stop: true, Version: 1, CreateIndex: first.CreateIndex });
      expect(stopped.JobModifyIndex).toBeGreaterThan(first.JobModifyIndex);
      expect(await plan(idle())).toMatchObject({ Type: "Edited", Fields: [{ Type: "Edited", Name: "Stop" }] });
      await send("DELETE", "/v1/job/app?purge=false");
      await register(idle());
      expect(await read()).toMatchObject({ Stop: false, Version: 3 });

      await send("DELETE", "/v1/job/app?purge=true");
      expect((await send("GET", "/v1/job/app")).status).toBe(404);
      expect((await register(idle(), 0)).status).toBe(200);
      const next = await read();
      expect(next.Version).toBe(0);
      expect(next.CreateIndex).toBeGreaterThan(stopped.JobModifyIndex);
    });
  });

  // Real tasks take seconds, so these may run at once. In virtual time they would move one another's clock.
  describe("the scheduler", { concurrent }, () => {
    test("deploys a version, replaces it when its Meta changes, and ends it on a stop", async () => {
      const { register, read, send, jobIs, deploymentIs, allocationIs } = await inNewNamespace();
      await register(jobspec());
      const { JobModifyIndex } = await read();
      await deploymentIs(0, "successful");
      const job = await read();
      expect(job).toMatchObject({ Status: "running", JobModifyIndex, TaskGroups: [{ Name: "web", Count: 1 }] });
      const evaluation = { Status: "complete", TriggeredBy: "job-register", CreateIndex: JobModifyIndex };
      expect(await read("/evaluations")).toContainEqual(expect.objectContaining(evaluation));
      const main = { State: "running", Failed: false, Restarts: 0, StartedAt: expect.any(String) };
      const running = { TaskGroup: "web", DesiredStatus: "run", TaskStates: { main } };
      expect(await allocationIs(0, "running")).toMatchObject(running);

      await register({ ...job, Meta: { "fleetsync.restarted": "1" } }, JobModifyIndex);
      await deploymentIs(1, "successful");
      expect(await allocationIs(0, "complete")).toMatchObject({ DesiredStatus: "stop" });
      expect(await allocationIs(1, "running")).toMatchObject(running);

      await send("DELETE", "/v1/job/app?purge=false");
      await jobIs("dead");
      expect(await allocationIs(1, "complete")).toMatchObject({ DesiredStatus: "stop" });
    });

    test("shows a crash on the allocation, and fails the deployment at once if it may not reschedule", async () => {
      const { register, jobIs, deploymentIs, allocationIs } = await inNewNamespace();
      await register(jobspec({}, { script: SCRIPTS.crashes }));
      const allocation = await allocationIs(0, "failed");
      expect(allocation).toMatchObject({ DesiredStatus: "run", TaskStates: { main: { State: "dead", Failed: true } } });
      const event = { Type: "Terminated", DisplayMessage: "Exit Code: 1" };
      expect(allocation.TaskStates.main.Events).toContainEqual(expect.objectContaining(event));
      expect((await deploymentIs(0, "failed")).StatusDescription).toBe("Failed due to unhealthy allocations");
      expect(await jobIs("dead")).toMatchObject({ Stop: false, Version: 0 });
    });

    test("otherwise fails the deployment only at its progress deadline", async () => {
      const { register, read, deploymentIs, allocationIs } = await inNewNamespace();
      const update = {
        MinHealthyTime: 3 * SECOND_NS - 1,
        HealthyDeadline: 3 * SECOND_NS,
        ProgressDeadline: 5 * SECOND_NS,
      };
      await register(jobspec({}, { script: SCRIPTS.crashes, update, reschedules: true }));
      await allocationIs(0, "failed");
      expect((await deploymentIs(0, "failed")).StatusDescription).toBe("Failed due to progress deadline");
      expect((await read()).Status).toBe("pending");
    });

    test("reverts a failed version to the last stable one, as a new version", async () => {
      const { register, read, deploymentIs } = await inNewNamespace();
      await register(jobspec({ Meta: { release: "good" } }, { update: { AutoRevert: true } }));
      await deploymentIs(0, "successful");
      await register(jobspec({}, { script: SCRIPTS.crashes, update: { AutoRevert: true } }));
      expect((await deploymentIs(1, "failed")).StatusDescription).toMatch(/- rolling back to job version 0$/);
      expect(await read()).toMatchObject({ Version: 2, Meta: { release: "good" } });
    });

    test("cancels a deployment that is overtaken, and holds a task until its Variable exists", async () => {
      const { register, put, deploymentIs, allocationIs } = await inNewNamespace();
      const EmbeddedTmpl = `{{ with nomadVar "${NEEDED_VARIABLE}" }}{{ .x }}{{ end }}`;
      const task = { Templates: [{ EmbeddedTmpl, DestPath: "local/x", Wait: { Min: 1e8, Max: SECOND_NS } }] };
      await register(jobspec({}, { task }));
      await deploymentIs(0, "running");
      await register(jobspec({ Meta: { a: "1" } }, { task }));
      await deploymentIs(0, "cancelled");
      await side.wait(2000);
      await allocationIs(1, "pending");
      await put(NEEDED_VARIABLE, { x: "1" });
      await deploymentIs(1, "successful");
    });

    test("runs a batch job to its end with no deployment", async () => {
      const { register, read, jobIs, allocationIs } = await inNewNamespace();
      await register(jobspec({ Type: "batch" }, { script: SCRIPTS.ends }));
      expect(await allocationIs(0, "complete")).toMatchObject({ DesiredStatus: "run" });
      expect(await jobIs("dead")).toMatchObject({ Stop: false });
      expect(await read("/deployments")).toEqual([]);
    });
  });
}
