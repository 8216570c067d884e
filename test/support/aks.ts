import { randomUUID } from "node:crypto";
import type { ClusterOptions } from "../../sandbox/stand-ins/aks-cluster.ts";
import { Aks } from "../../sandbox/stand-ins/aks.ts";
import type { LoopbackTls } from "../../sandbox/system/tls.ts";
import { unique, type World } from "./world.ts";

export const TARGET = "1.33.2";
export const FULL = { upgrade: { type: "Full", kubernetesVersion: TARGET } };

export const aksId = (group: string, name: string) =>
  `${group}/providers/Microsoft.ContainerService/managedClusters/${name}`;
export const accessOf = (clusterId: string) => `${clusterId}/providers/FleetSync.Clusters/access/default`;

/** Points a world that was made `idle` at an AKS stand-in, for this start and every later one. */
export async function startWithAks(world: World, tls: LoopbackTls) {
  const aks = await Aks.start({ tls, entra: world.entra });
  Object.assign(world.settings, { FLEETSYNC_ARM_URL: aks.url });
  await world.start();
  return aks;
}

/** A stage as its name, its groups' names and its wait. */
export const stage = (name: string, groups: string[], afterStageWaitInSeconds = 0) => ({
  name,
  groups: groups.map((group) => ({ name: group })),
  afterStageWaitInSeconds,
});

export type Fleet = Awaited<ReturnType<typeof addFleet>>;

export async function addFleet({ api, subscription }: World, aks: Aks) {
  const group = `${subscription}/resourceGroups/${randomUUID()}`;
  const id = await api.put(`${group}/providers/Microsoft.ContainerService/fleets/shop`, { location: "westeurope" });
  const join = (name: string, clusterResourceId: string, properties: object = {}) =>
    api.put(`${id}/members/${name}`, { properties: { clusterResourceId, ...properties } });

  async function addAks(name: string, options: ClusterOptions & { group?: string; open?: boolean } = {}) {
    const cluster = aks.addCluster(aksId(group, name), options);
    if (options.open !== false) await api.put(accessOf(cluster.id), {});
    await join(name, cluster.id, { group: options.group });
    return cluster;
  }

  async function createRun(properties: object = {}) {
    const runId = await api.put(`${id}/updateRuns/${unique("run")}`, {
      properties: { managedClusterUpdate: FULL, ...properties },
    });
    const status = async () => (await api.get(runId)).properties.status;
    const members = async (): Promise<any[]> =>
      (await status()).stages.flatMap((each: any) => each.groups.flatMap((inner: any) => inner.members));
    const post = (action: string, body?: object) => api.call("POST", `${runId}/${action}`, body);
    return {
      id: runId,
      status,
      post,
      state: async () => (await status()).status.state,
      states: async () => Object.fromEntries((await members()).map((each) => [each.name, each.status.state])),
      member: async (name: string) => (await members()).find((each) => each.name === name),
      skip: (type: string, name: string) => post("skip", { targets: [{ type, name }] }),
    };
  }

  async function startRun(properties: object = {}) {
    const run = await createRun(properties);
    const reply = await run.post("start");
    if (reply.status !== 200) throw new Error(`The run did not start: ${reply.text}`);
    return run;
  }

  return { id, group, join, addAks, createRun, startRun };
}
