// What the scenarios of Flux configurations and Nomad jobs share: the resource `app`, which delivers a tag or a command.
import { expect } from "vitest";
import { accepted, type Peer, type Simulation } from "../world/simulation.ts";
import { jobspecOf, KubernetesSite, type NomadSite, type Site } from "../world/sites.ts";
import { inTheEnd } from "./support.ts";
import { aMoment } from "./synced-secret.ts";

export const THINGS = ["flux", "job"] as const;
export type Thing = (typeof THINGS)[number];

export const siteFor = (sim: Simulation, thing: Thing) =>
  sim.register("east", thing === "flux" ? "kubernetes" : "nomad", ["shop", "other"]);

export function payloadOf(thing: Thing, release: string, name = "app") {
  if (thing === "job") return { namespace: "shop", jobspec: jobspecOf(name, release) };
  return {
    namespace: "shop",
    gitRepository: { url: "https://git.sim/shop", repositoryRef: { tag: release }, httpsUser: "me" },
    configurationProtectedSettings: { httpsKey: btoa(`key-${release}`) },
    kustomizations: { apps: {} },
  };
}

/** The resource, in one installation. Each request is followed by a moment in which to carry it out. */
export function resourceOf(sim: Simulation, installation: Pick<Peer, "client" | "create">, site: Site, name = "app") {
  const { client } = installation;
  const thing = site instanceof KubernetesSite ? "flux" : "job";
  const collection = thing === "flux" ? "providers/Microsoft.KubernetesConfiguration/fluxConfigurations" : "jobs";
  const id = `${site.clusterId}/${collection}/${name}`;
  /** Its error's message, or else its `provisioningState`. */
  async function state(): Promise<string> {
    const { errorMessage, lastError, provisioningState = "Gone" } = (await client.get(id))?.properties ?? {};
    return errorMessage ?? lastError?.message ?? provisioningState;
  }
  return {
    state,
    put: (release: string, more: object = {}) =>
      installation.create(id, { properties: { ...payloadOf(thing, release, name), ...more } }).then(() => aMoment(sim)),
    delete: async ({ force = false } = {}) => (accepted(await client.delete(id, { force })), aMoment(sim)),
    reaches: (wanted: RegExp) => inTheEnd(sim, async () => expect(await state()).toMatch(wanted)),
  };
}

/** The source or the job `shop/app`, as its namespace's tenant sees it. */
export function deliveredIn(site: Site) {
  const ref = { thing: site instanceof KubernetesSite ? "flux" : "job", namespace: "shop", name: "app" } as const;
  const common = { release: () => Object.values(site.read(ref) ?? {})[0], remove: () => site.remove(ref) };
  return { ...common, ...(site instanceof KubernetesSite ? sourceIn(site) : jobIn(site as NomadSite)) };
}

const FLUX_KINDS = ["Secret", "GitRepository", "Kustomization"] as const;

function sourceIn({ model }: KubernetesSite) {
  const metadata = () => model.object("GitRepository", "shop", "app")!.metadata;
  const marked = (mark: string | null) => ({ metadata: { annotations: { "fleetsync/mark": mark } } });
  return {
    /** It moves when Flux or Nomad has something to do. */
    version: (): unknown => metadata().generation,
    mark: (): string | undefined => metadata().annotations?.["fleetsync/mark"],
    setMark: (mark: string) => void model.edit("GitRepository", "shop", "app", marked(mark)),
    removeSignedMarks() {
      for (const kind of FLUX_KINDS)
        for (const object of model.objects(kind, "shop")) model.edit(kind, "shop", object.metadata.name, marked(null));
    },
  };
}

function jobIn({ model }: NomadSite) {
  const variable = () => model.variables("shop")[0];
  return {
    version: (): unknown => model.job("shop", "app")!.Version,
    mark: (): string | undefined => variable()?.Items.mark,
    setMark: (mark: string) => void model.putVariable("shop", variable().Path, { ...variable().Items, mark }),
    removeSignedMarks() {
      model.deleteVariable("shop", variable().Path);
      model.editJob("shop", "app", { Meta: { "fleetsync.mark": null } });
    },
  };
}

/** Leaves the store and the cluster as the release that signed no marks would have, and starts this one on them. */
export async function upgradeFromFormat1(sim: Simulation, site: Site) {
  await sim.installation.stop();
  deliveredIn(site).removeSignedMarks();
  const job = site instanceof KubernetesSite ? undefined : (site as NomadSite).model.job("shop", "app");
  const older: Record<string, unknown> = {
    ...{ mark: undefined, claimedAtMs: undefined, counts: undefined },
    ...(job && { jobModifyIndex: job.JobModifyIndex }),
  };
  const asFormat1 = (key: string, value: any) =>
    key in older ? older[key] : job && value?.jobModifyIndex ? { ...value, version: job.Version } : value;
  await sim.installation.restore(JSON.parse(JSON.stringify(sim.store.copy(), asFormat1)));
}
