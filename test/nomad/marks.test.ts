// The Variables that hold the marks of jobs and objects, under a real Nomad's rules. The simulator's `release-marks` has
// what follows from a job's.

import { cpSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { createNomadToken, nomadCall, nomadRequest } from "../../sandbox/nomad.ts";
import { addNomadCluster, addNomadSite, shellJob, sweeps, useNomad } from "../support/nomad.ts";
import { startWorld, useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const nomad = useNomad({ serverOnly: true });
const env = { FLEETSYNC_SWEEP_SECONDS: "1" };
const world = useWorld({ env });
const second = useWorld({ env });

const JOB_RIGHTS = 'capabilities = ["list-jobs", "parse-job", "read-job", "submit-job"]';
const MARK_RIGHTS =
  'variables {\n path "fleetsync/owners/*" {\n capabilities = ["list", "read", "write", "destroy"]\n }\n }';
const errorOf = async ({ api }: typeof world, id: string) => (await api.get(id)).properties.lastError?.code;

describe.concurrent("a job", () => {
  const bodyOf = (namespace: string, priority: number, more = {}) => {
    const jobspec = shellJob("api", { type: "batch", job: `priority = ${priority}\nparameterized {}` });
    return { properties: { jobspec, namespace, purgeOnDelete: true, ...more } };
  };
  const tokenWith = (rights: string) => createNomadToken(nomad, unique("policy"), `namespace "*" {\n${rights}\n}`);

  test.for([
    ["has its mark beside it", `${JOB_RIGHTS}\n${MARK_RIGHTS}`, 1],
    ["needs no right to Variables", JOB_RIGHTS, 0],
  ] as const)("%s, and leaves its namespace free to be deleted", async ([, rights, marks], { expect }) => {
    const { clusterId, namespace, call } = await addNomadSite(world, nomad, { token: await tokenWith(rights) });
    const id = `${clusterId}/jobs/api`;
    for (const priority of [1, 2]) await world.api.put(id, bodyOf(namespace, priority));
    const variables = await call("GET", "/v1/vars");
    expect(variables).toHaveLength(marks);
    await sweeps(world, clusterId, 1);
    expect(await call("GET", "/v1/vars")).toEqual(variables);
    await call("POST", "/v1/jobs", { Job: { ...(await call("GET", "/v1/job/api")), Priority: 9 } });
    await expect.poll(() => call("GET", "/v1/job/api")).toMatchObject({ Priority: 2 });
    await world.api.delete(id);
    expect((await nomadRequest(nomad, "DELETE", `/v1/namespace/${namespace}`)).status).toBe(200);
  });

  test("is taken from another installation only with the right to tell it so", async ({ expect }) => {
    const { clusterId, namespace, call } = await addNomadSite(world, nomad);
    await world.api.put(`${clusterId}/jobs/api`, bodyOf(namespace, 1));
    const adopt = async (rights: string) => {
      const properties = { address: nomad.url, caCertificate: nomad.ca, token: await tokenWith(rights) };
      const id = `${await second.api.put(clusterId, { location: "westeurope", properties })}/jobs/api`;
      return (await second.api.attempt("PUT", id, bodyOf(namespace, 1, { adopt: true }))).error?.code;
    };
    expect(await adopt(JOB_RIGHTS)).toBe("ClusterAccessDenied");
    expect(await adopt(`${JOB_RIGHTS}\n${MARK_RIGHTS}`)).toBeUndefined();
    await expect.poll(() => errorOf(world, `${clusterId}/jobs/api`)).toBe("TargetOwnedByAnother");
    expect(await call("GET", "/v1/job/api")).toMatchObject({ Version: 0 });
  });
});

describe("an object", () => {
  const described = (description: string, more = {}) => ({ properties: { description, ...more } });
  const descriptionOf = async (path: string) => (await nomadCall<any>(nomad, "GET", path)).Description;

  test("that a second installation adopts is given up", async () => {
    const name = unique("pool");
    const [ours, theirs] = (await Promise.all([world, second].map((each) => addNomadCluster(each, nomad)))).map(
      (clusterId) => `${clusterId}/nodePools/${name}`,
    );
    await world.api.put(ours, described("first"));
    expect((await second.api.attempt("PUT", theirs, described("second"))).error.code).toBe("TargetNotOwned");
    await second.api.put(theirs, described("second", { adopt: true }));
    await expect.poll(() => errorOf(world, ours)).toBe("TargetOwnedByAnother");
    await world.api.delete(ours);
    expect(await descriptionOf(`/v1/node/pool/${name}`)).toBe("second");
    await second.api.delete(theirs);
    expect(await nomadCall(nomad, "GET", "/v1/vars?namespace=default")).toEqual([]);
  });

  test("that could not be adopted keeps no mark once the resource is deleted", async () => {
    const name = unique("ns");
    await nomadCall(nomad, "POST", `/v1/namespace/${name}`, { Name: name });
    const id = `${await addNomadCluster(world, nomad)}/namespaces/${name}`;
    const body = described("ours", { adopt: true, nodePoolConfiguration: { default: "default" } });
    expect((await world.api.attempt("PUT", id, body)).error.code).toBe("NomadEnterpriseRequired");
    await world.api.delete(id);
    expect(await descriptionOf(`/v1/namespace/${name}`)).toBe("");
    expect(await nomadCall(nomad, "GET", "/v1/vars?namespace=default")).toEqual([]);
  });

  test("that is ahead of a restored store is left as it is, until a spec is sent again", async () => {
    const own = await startWorld({ env });
    const name = unique("policy");
    const id = `${await addNomadCluster(own, nomad)}/aclPolicies/${name}`;
    const policy = (right: string) => described(right, { rules: `node { policy = "${right}" }` });
    const backup = `${own.data}-backup`;
    onTestFinished(() => rmSync(backup, { recursive: true }));
    async function copy(from: string, to: string) {
      await own.stopInstances("SIGKILL");
      rmSync(to, { recursive: true, force: true });
      cpSync(from, to, { recursive: true });
      await own.start();
    }
    await own.api.put(id, policy("write"));
    await copy(own.data, backup);
    await own.api.put(id, policy("read"));
    await copy(backup, own.data);
    await expect.poll(() => errorOf(own, id)).toBe("StoreBehindCluster");
    expect(await descriptionOf(`/v1/acl/policy/${name}`)).toBe("read");
    await own.api.put(id, policy("deny"));
    expect(await descriptionOf(`/v1/acl/policy/${name}`)).toBe("deny");
    await own.api.delete(id);
  });
});
