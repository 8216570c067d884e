// What the scenarios of a placed secret share: members with a workload each, and the means to disturb them.
import { expect } from "vitest";
import { SECOND } from "../kernel/scheduler.ts";
import { VAULT } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";
import type { KubernetesSite } from "../world/sites.ts";
import { eventually, fleetOf, inTheEnd, placeSecret } from "./support.ts";

export const GATED = { approvalBefore: ["prod"] };
export const WITH_RESTART = {
  secret: { vault: VAULT, data: { password: "db" }, restart: [{ kind: "Deployment", name: "api" }] },
};

function memberOf(sim: Simulation, name: string) {
  const site = sim.sites.get(name) as KubernetesSite;
  const { model, link } = site;
  site.addWorkload("shop", "api", "db");
  // Only fleetsync's own deadline is to end a rollout that is stuck.
  model.edit("Deployment", "shop", "api", { spec: { progressDeadlineSeconds: 2 ** 31 - 1 } });
  const generation = () => model.object("Deployment", "shop", "api")!.metadata.generation!;
  const firstGeneration = generation();
  const restarts = () => generation() - firstGeneration;
  return {
    site,
    restarts,
    value: (key = "password") => model.secretData("shop", "db")?.[key],
    /** Gives the function that ends it. */
    cutOff: () => link.inject({ kind: "down" }),
    /** From now on, new pods become ready only when `report` says so. */
    stall: () => void (model.options.acceptsSecret = () => false),
    /** Waits until the Deployment controller has seen this many restarts. */
    restarted: (times: number) =>
      eventually(sim, () => {
        const { status } = model.object("Deployment", "shop", "api")!;
        expect([restarts(), status.observedGeneration]).toEqual([times, generation()]);
      }),
    /** Overwrites the workload's status. One that is not healthy has all the pods it needs, and an old one too. */
    report(isHealthy: boolean) {
      const counts = { replicas: isHealthy ? 2 : 3, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
      const reply = model.handle({
        method: "PATCH",
        path: "/apis/apps/v1/namespaces/shop/deployments/api/status",
        headers: { authorization: `Bearer ${site.token}`, "content-type": "application/merge-patch+json" },
        body: JSON.stringify({ status: { observedGeneration: generation(), ...counts } }),
      });
      expect(reply.status).toBe(200);
    },
  };
}

/** `fleetOf`, with the Deployment `api` in each member, and `v1` as the first value of the vault secret `db`. */
export async function secretFleet<Name extends string>(sim: Simulation, groups: Record<Name, string>) {
  const fleet = await fleetOf(sim, groups);
  const names = Object.keys(groups) as Name[];
  const byName = <Value>(make: (name: Name) => Value) =>
    Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, Value>;
  const members = byName((name) => memberOf(sim, name));
  const v1 = sim.rotate("db").value;

  async function place(properties: object = {}) {
    const placement = await placeSecret(sim, properties);
    const succeeded = () =>
      eventually(sim, async () =>
        expect((await sim.client.get(placement.id)).properties.provisioningState).toBe("Succeeded"),
      );
    await succeeded();
    return {
      ...placement,
      reaches: (wanted: object) => inTheEnd(sim, async () => expect(await placement.status()).toMatchObject(wanted)),
      put: (more: object) => placement.put(more).then(succeeded),
      member: async (name: Name) => (await placement.status()).members.find((each: any) => each.name === name),
      revisions: async () => (await sim.client.view(placement.id, "revisions")).value,
      /** Waits for the gate before `prod`, and opens it. */
      async approve(revision: number) {
        await placement.reaches({ revision, awaitingApproval: "prod" });
        await placement.post("approve", { stage: "prod", revision });
      },
    };
  }

  return {
    ...{ ...fleet, members, v1, place },
    values: () => byName((name) => members[name].value()),
    /** Places the secret, and waits until every member has the first revision and has started with it. */
    async rollOut(properties: object = {}) {
      const placement = await place(properties);
      if ("approvalBefore" in properties) await placement.approve(1);
      await placement.reaches({ revision: 1, state: "Completed" });
      await sim.sleep(10 * SECOND);
      return placement;
    },
  };
}
