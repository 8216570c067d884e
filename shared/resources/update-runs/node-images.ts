// Chooses node images. For `Consistent`, a run first asks every member's region what it offers, and then uses the
// oldest image of each family everywhere.

import { poolsOf, type UpgradeTarget } from "../../delivery/aks-upgrade/upgrade-plan.ts";
import { imageFamilyOf, imageInFamily, oldestOfEachFamily } from "../../delivery/aks-upgrade/versions.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { namesInState, progressIn } from "../../rollout/model.ts";
import { isRegistered } from "./member-upgrade.ts";
import type { UpdateRunState, UpdateRun } from "./schema.ts";
import { readRows, type LoadedRun } from "./stored-run.ts";

/** With `PAGE_PAUSE_MS`, this keeps within the 25 reads a second that ARM allows a principal. */
const MEMBERS_PER_PAGE = 50;
const PAGE_PAUSE_MS = 2000;

/**
 * For `Consistent`, an image family may turn up that `collectOfferedImages` did not see. The first member that has it
 * then decides its image, which is added to `loaded.state`.
 */
export function upgradeTarget({ spec }: UpdateRun, loaded: LoadedRun): UpgradeTarget {
  const { upgrade, nodeImageSelection } = spec.properties.managedClusterUpdate;
  const custom = nodeImageSelection?.customNodeImageVersions?.map(({ version }) => version) ?? [];
  function wantedImage(offered: string): string | undefined {
    if (nodeImageSelection?.type === "Custom") return imageInFamily(custom, offered);
    if (nodeImageSelection?.type !== "Consistent") return offered;
    const { images = [] } = loaded.state;
    const chosen = imageInFamily(images, offered);
    if (!chosen) loaded.state = { ...loaded.state, images: [...images, offered] };
    return chosen ?? offered;
  }
  return { ...upgrade, wantedImage };
}

/** Asks a further page of members what their regions offer. Resolves to nothing once the images are fixed. */
export async function collectOfferedImages(
  run: UpdateRun,
  loaded: LoadedRun,
  context: ResourceContext,
): Promise<{ state: UpdateRunState; againAfterMs: number } | undefined> {
  const members = progressIn(loaded, loaded.stages);
  const { images = [], surveyed = 0, control } = loaded.state;
  const consistent = run.spec.properties.managedClusterUpdate.nodeImageSelection?.type === "Consistent";
  if (!consistent || control.state !== "Running" || surveyed >= members.length) return undefined;

  const next = surveyed + MEMBERS_PER_PAGE;
  const rows = await readRows(run, namesInState(members.slice(surveyed, next), "NotStarted"), context);
  const offers = new Map<string, Promise<string>>();
  const found = await Promise.all(
    rows.map(async ({ clusterResourceId }) =>
      // A member that cannot be asked now is checked against the chosen images when it is upgraded.
      (await isRegistered(clusterResourceId, context))
        ? offeredTo(clusterResourceId, offers, context).catch(() => [])
        : [],
    ),
  );
  return {
    state: { ...loaded.state, surveyed: next, images: oldestOfEachFamily([...images, ...found.flat()]) },
    againAfterMs: next < members.length ? PAGE_PAUSE_MS : 0,
  };
}

/** `offers` caches the answers, so that pools of the same region and image family cost one call. */
async function offeredTo(
  clusterId: string,
  offers: Map<string, Promise<string>>,
  context: ResourceContext,
): Promise<string[]> {
  const aks = context.ports.clusters.aks(clusterId);
  const cluster = await aks.read();
  return Promise.all(
    poolsOf(cluster).map(({ name, nodeImageVersion }) => {
      const key = `${cluster.location} ${nodeImageVersion ? imageFamilyOf(nodeImageVersion) : `${clusterId} ${name}`}`;
      const offer = offers.get(key) ?? aks.offeredImage(name);
      offers.set(key, offer);
      return offer;
    }),
  );
}
