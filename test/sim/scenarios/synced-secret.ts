// What the scenarios of marks share: one secret sync, and a tenant's means to look at its object and to meddle with it.
import { expect } from "vitest";
import { MINUTE } from "../kernel/scheduler.ts";
import { CLIENT_ID } from "../world/clients.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import { accepted, type Peer, type Simulation } from "../world/simulation.ts";
import { KubernetesSite, type NomadSite, type Site } from "../world/sites.ts";
import { inTheEnd } from "./support.ts";

const PROVIDER = `${GROUP}/providers/Microsoft.SecretSyncController`;

export const PLATFORMS = ["kubernetes", "nomad"] as const;

/** The sync `name`, which puts the vault secret `db` in the object `db`. It makes the class and the location, and no sync yet. */
export async function syncOf(
  installation: Pick<Peer, "client" | "create">,
  site: Site,
  { name = "db", namespace = "shop", clusterId = site.clusterId } = {},
) {
  const { client } = installation;
  const id = `${PROVIDER}/secretSyncs/${name}`;
  const put = (resourceId: string, body: object) => installation.create(resourceId, { location: "sim", ...body });
  const locationId = await put(`${GROUP}/providers/Microsoft.ExtendedLocation/customLocations/${name}`, {
    properties: { hostResourceId: clusterId, namespace },
  });
  const classId = `${PROVIDER}/azureKeyVaultSecretProviderClasses/${name}`;
  const putClass = (objectVersion?: string) => {
    const objects = JSON.stringify({ array: [{ objectName: "db", objectType: "secret", objectVersion }] });
    const properties = { keyvaultName: VAULT, clientId: CLIENT_ID, tenantId: CLIENT_ID, objects };
    return put(classId, { properties });
  };
  await putClass();
  const properties = {
    ...{ secretProviderClassName: name, serviceAccountName: "unused", kubernetesSecretType: "Opaque" },
    ...{ targetName: "db", objectSecretMapping: [{ sourcePath: "db", targetKey: "password" }] },
  };
  const ready = async () =>
    (await client.get(id))?.properties.status.conditions.find(({ type }: any) => type === "Ready");
  return {
    ...{ id, classId, putClass, ready },
    put: (more: object = {}) =>
      put(id, {
        extendedLocation: { name: locationId, type: "CustomLocation" },
        properties: { ...properties, ...more },
      }),
    delete: async ({ force = false } = {}) => void accepted(await client.delete(id, { force })),
    /** `Synced`, or the code of its error. Nothing once it is deleted. */
    reason: async () => (await ready())?.reason,
  };
}

/** Lets the pass that a request or an event began come to its end. */
export const aMoment = (sim: Simulation) => sim.sleep(MINUTE / 4);

export function reaches(sim: Simulation, sync: { reason(): Promise<string | undefined> }, reason: string | undefined) {
  return aMoment(sim).then(() => inTheEnd(sim, async () => expect(await sync.reason()).toBe(reason)));
}

/** The object `db`, as its namespace's tenant sees it. */
export function objectIn(site: Site, namespace = "shop") {
  const ref = { thing: "secret", namespace, name: "db" } as const;
  const common = { data: () => site.read(ref), value: () => site.read(ref)?.password, remove: () => site.remove(ref) };
  return {
    ...common,
    ...(site instanceof KubernetesSite ? secretIn(site, namespace) : variableIn(site as NomadSite, namespace)),
  };
}

function secretIn({ model }: KubernetesSite, namespace: string) {
  const metadata = () => model.object("Secret", namespace, "db")!.metadata;
  return {
    version: (): unknown => metadata().resourceVersion,
    mark: (): string | undefined => metadata().annotations?.["fleetsync/mark"],
    setMark: (mark: string | null) =>
      void model.edit("Secret", namespace, "db", { metadata: { annotations: { "fleetsync/mark": mark } } }),
    /** All that names its owner, to be given to `putMarks`. */
    marks: (): any => ({ labels: metadata().labels, annotations: metadata().annotations }),
    putMarks(marks: any) {
      model.edit("Secret", namespace, "db", { metadata: { labels: null, annotations: null } });
      if (marks) model.edit("Secret", namespace, "db", { metadata: marks });
    },
  };
}

function variableIn({ model }: NomadSite, namespace: string) {
  const claims = () => model.variables(namespace).filter(({ Path }) => Path.startsWith("fleetsync/owners/"));
  return {
    version: (): unknown => model.variable(namespace, "db")!.ModifyIndex,
    mark: (): string | undefined => claims()[0]?.Items.mark,
    setMark(mark: string | null) {
      const [{ Path, Items }] = claims();
      const others = Object.entries(Items).filter(([name]) => name !== "mark");
      model.putVariable(namespace, Path, { ...Object.fromEntries(others), ...(mark && { mark }) });
    },
    marks: (): any => claims(),
    putMarks(marks: any) {
      for (const { Path } of claims()) model.deleteVariable(namespace, Path);
      for (const { Path, Items } of marks ?? []) model.putVariable(namespace, Path, Items);
    },
  };
}

/** A cluster, the first version of `db`, and a sync that has delivered it. */
export async function syncedSecret(sim: Simulation, platform: Site["platform"], properties: object = {}) {
  const site = await sim.register("east", platform, ["shop", "other"]);
  const first = sim.rotate("db");
  const sync = await syncOf(sim, site);
  await sync.put(properties);
  await reaches(sim, sync, "Synced");
  return { site, first, sync, object: objectIn(site) };
}
