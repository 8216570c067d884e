// Ways to break each promise for real, from outside the service, to show that the checks notice.
import { setTimeout as sleep } from "node:timers/promises";
import { kubeRequest } from "../../sandbox/kubernetes.ts";
import { keys } from "../../shared/engine/store/keys.ts";
import { scanAll } from "../../shared/engine/store/rows.ts";
import { ids, type Site } from "../support/sites.ts";
import { hasWholeSweep } from "../promises/deletes.ts";
import { withStore } from "./collect.ts";
import type { Deployment } from "./deployment.ts";
import { newestVersion, writeKey, type Target } from "../promises/history.ts";
import { createClient } from "./workload/client.ts";
import { seeded } from "./random.ts";
import { addVersion } from "./workload/rotations.ts";

/** By the rule that each breaks. They run in this order, on a deployment that has settled. */
export const SABOTAGE = {
  /** Writes a secret's newest value, and then its first. */
  async older(deployment: Deployment) {
    const target = syncOn(deployment, "east");
    const { history } = deployment;
    const { password } = target.sources;
    addVersion(deployment, password);
    await overwrite(deployment, target, {});
    await overwrite(deployment, target, {
      password: history.versions.find(({ secret }) => secret === password)!.value,
    });
  },

  emptied: (deployment: Deployment) => overwrite(deployment, syncOn(deployment, "east"), { password: "" }),

  /** Writes a new version behind the gate. */
  async gate(deployment: Deployment) {
    const target = deployment.history.targets.find(({ site, stage }) => site === "west" && stage === "prod")!;
    addVersion(deployment, target.sources.password);
    await overwrite(deployment, target, {});
  },

  /** Makes a deleted sync's Secret again, without the marks by which a sweep would know it. */
  async stayed(deployment: Deployment) {
    const { history, world, instances } = deployment;
    const target = syncOn(deployment, "west");
    const { resource } = target;
    const path = ids.sync(world.group, resource);
    await createClient(deployment, seeded("sabotage")).send({ resource, verb: "delete", method: "DELETE", path });
    while ((await instances[0].api().call("GET", path)).status !== 404) await sleep(200);
    await overwrite(deployment, target, {}, 1);
    const sinceMs = Date.now() + 500;
    const listed = () => history.listings.filter(({ site, atMs }) => site === "west" && atMs > sinceMs);
    while (
      !hasWholeSweep(
        history,
        listed().map(({ atMs }) => atMs),
      )
    )
      await sleep(200);
  },

  /** Sets the first operation back to running. */
  ended: (deployment: Deployment) =>
    withStore(deployment, async (store) => {
      const [{ key, value }] = await store.scan<object>({ prefix: keys.operations, limit: 1 });
      await store.commit([{ kind: "put", key, value: { ...value, status: "InProgress", endTime: undefined } }]);
    }),

  /** Deletes the event of the first delete. */
  published: (deployment: Deployment) =>
    withStore(deployment, async (store) => {
      const rows = await scanAll(store, { prefix: keys.events });
      const { key } = rows.find(({ value }) => JSON.stringify(value).includes("ResourceDeleteSuccess"))!;
      await store.commit([{ kind: "delete", key }]);
    }),

  leak: (deployment: Deployment) =>
    withStore(deployment, (store) =>
      store.commit([{ kind: "put", key: "planted", value: btoa(`password=${deployment.history.versions[0].value}`) }]),
    ),

  /** Rotates every secret while the vault is down for good. */
  async converged(deployment: Deployment) {
    deployment.world.vault.fail(503);
    for (const secret of new Set(deployment.history.versions.map((each) => each.secret)))
      addVersion(deployment, secret);
  },
};

export type Sabotage = keyof typeof SABOTAGE;

const syncOn = ({ history }: Deployment, site: string) =>
  history.targets.find((target) => target.site === site && !target.stage)!;

/** Writes the vault's newest values, with these changes, and waits until the watch has seen that. */
async function overwrite({ sites, history }: Deployment, target: Target, changes: object, write?: number) {
  const { cluster, secretsPath } = sites.find(({ name }) => name === target.site) as Site;
  write ??= history.requests.findLast((each) => each.resource === target.resource && each.write)!.write!;
  const sources = Object.entries({ ...target.sources, [writeKey(write)]: target.sources.password });
  const values = {
    ...Object.fromEntries(sources.map(([key, secret]) => [key, newestVersion(history, secret).value])),
    ...changes,
  };
  const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)]));
  const metadata = { name: target.resource, annotations: { sabotaged: String(performance.now()) } };
  const before = history.sightings.length;
  const patched = await kubeRequest(cluster, "PATCH", `${secretsPath}/${target.resource}`, { metadata, data });
  const { status } =
    patched.status === 404 ? await kubeRequest(cluster, "POST", secretsPath, { metadata, data }) : patched;
  if (status >= 300) throw new Error(`The cluster answered ${status} to the sabotage.`);
  const isSeen = () =>
    history.sightings
      .slice(before)
      .some((each) => each.target === target.name && each.data?.password === values.password);
  while (!isSeen()) await sleep(20);
}
