import { expect, inject, onTestFinished } from "vitest";
import { createNamespace, createServiceAccountKubeconfig, kubeRequest, readSecret } from "../../sandbox/kubernetes.ts";
import { createWorkload, RESTART_RULES } from "../shaping/support.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { ids } from "../support/sites.ts";
import { unique, VAULT, type World } from "../support/world.ts";

export const RINGS = [
  { name: "canary", groups: [{ name: "canary" }] },
  { name: "prod", groups: [{ name: "prod" }] },
];

/** An empty fleet with a strategy, and the means to put placements on it. */
export async function addFleet(world: World, stages: object[] = RINGS) {
  const { api } = world;
  const fleetId = await api.put(`${world.group}/providers/Microsoft.ContainerService/fleets/${unique("fleet")}`, {
    location: "x",
  });
  const setStages = (next: object[]) =>
    api.put(`${fleetId}/updateStrategies/rings`, { properties: { strategy: { stages: next } } });
  const updateStrategyId = await setStages(stages);
  const memberId = (name: string) => `${fleetId}/members/${name}`;
  const join = (name: string, clusterResourceId: string, properties: object = {}) =>
    api.put(memberId(name), { properties: { clusterResourceId, ...properties } });

  function placement(properties: object, name = unique("place")) {
    const id = `${world.group}/providers/FleetSync.Rollouts/placements/${name}`;
    const body = (more: object = {}) => ({ location: "x", properties: { fleetId, ...properties, ...more } });
    const status = async () => (await api.get(id)).properties.status;
    const act = (action: string, input?: object) => api.call("POST", `${id}/${action}`, input);
    return {
      ...{ id, name, body, status, act },
      put: (more?: object) => api.put(id, body(more)),
      member: async (member: string) => (await status()).members.find((each: any) => each.name === member),
      reaches: (wanted: object) => expect.poll(status).toMatchObject(wanted),
      /** Waits for the gate before `prod`, and opens it. */
      async approve(revision: number, stage = "prod") {
        await expect.poll(status).toMatchObject({ revision, awaitingApproval: stage });
        expect((await act("approve", { stage, revision })).status).toBe(200);
      },
      revisions: async () => (await api.get(`${id}/revisions`)).value,
      events: async () =>
        (await api.events(id))
          .filter(({ type }) => type.startsWith("FleetSync.Rollout."))
          .map(({ type }) => type.split(".").at(-1)),
    };
  }
  return { fleetId, updateStrategyId, setStages, memberId, join, placement };
}

/**
 * A fleet of secret-holding members. There are two API servers, so each member is a namespace of its own behind a
 * proxy of its own, and overrides by label send a placement there.
 */
export async function addSecretFleet(world: World, groups: Record<string, string | undefined>) {
  const fleet = await addFleet(world);
  const entries = Object.entries(groups).map(async ([name, group], index) => {
    const cluster = inject("clusters")[index % 2];
    const proxy = await startClusterProxy(cluster, inject("tls"));
    onTestFinished(proxy.stop);
    const namespace = await createNamespace(cluster);
    const kubeconfig = await createServiceAccountKubeconfig(proxy.cluster, {
      namespace,
      name: "fleetsync",
      rules: RESTART_RULES,
    });
    const properties = { kubeconfig, allowedVaults: [{ name: VAULT }] };
    const clusterId = await world.api.put(ids.cluster(world.group, unique(name)), { location: "x", properties });
    const join = (more: { group?: string; labels?: object } = {}) =>
      fleet.join(name, clusterId, { group, ...more, labels: { site: name, ...more.labels } });
    if (group) await join();
    const secret = (target = "db") => readSecret(cluster, namespace, target);
    const value = async (key = "password", target = "db") => (await secret(target))?.data[key]?.toString();
    const workload = await createWorkload(cluster, namespace, { name: "api" });
    /** Waits until the workload has been rolled this often, and reports it healthy as the Deployment controller would. */
    async function rolled(times: number) {
      await expect.poll(workload.rolls).toBe(times);
      await workload.reportRolled();
    }
    const removeSecret = () => kubeRequest(cluster, "DELETE", `/api/v1/namespaces/${namespace}/secrets/db`);
    return [
      name,
      { cluster, clusterId, namespace, proxy, join, secret, value, workload, rolled, removeSecret },
    ] as const;
  });
  const members = Object.fromEntries(await Promise.all(entries));
  const overrides = Object.entries(members).map(([site, { namespace }]) => ({
    selector: { site },
    patch: { namespaces: [namespace] },
  }));
  const object = world.vault.setSecret(unique("db"), "v1");
  const secret = { vault: VAULT, data: { password: object.name } };
  return {
    ...fleet,
    members,
    overrides,
    object,
    secret,
    staged: { updateStrategyId: fleet.updateStrategyId },
    withRestart: { secret: { ...secret, restart: [{ kind: "Deployment", name: "api" }] } },
    place: (properties: object = {}, name?: string) =>
      fleet.placement({ namespaces: ["unused"], targetName: "db", overrides, secret, ...properties }, name),
    rotate: (value: string) => world.rotate(object.name, value),
    values: async () =>
      Object.fromEntries(
        await Promise.all(Object.entries(members).map(async ([name, member]) => [name, await member.value()])),
      ),
  };
}
