import { findHost } from "../../clusters/hosts.ts";
import { blocksDelete } from "../../clusters/ownership/claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import type { Outcome, Resource } from "../../engine/index.ts";
import { placeOf, type ResourcePass } from "../../framework/define.ts";
import { secretNamespace } from "./objects/platforms.ts";
import type { SyncState } from "./state/state.ts";
import { VERSIONS } from "./state/version-log.ts";
import { removeOrRelease } from "./write/ownership.ts";

export async function removeSecret(
  sync: Resource<unknown, SyncState>,
  pass: ResourcePass<SyncState>,
  { name, retain, order }: { name: string; retain: boolean; order?: WriteOrder },
): Promise<Outcome<SyncState>> {
  const { lane, group } = placeOf(sync);
  const { state, goneAtMs, problem } = sync;
  // A removal that has succeeded once stands, whatever becomes of the cluster's registration.
  let removal = state?.removal ?? (goneAtMs === undefined || problem ? "notRemoved" : undefined);
  try {
    const host = await findHost(lane, pass);
    if (host) {
      await removeOrRelease(sync, { target: secretNamespace(host, group).target(name), retain, order }, pass);
      removal = "removed";
    }
  } catch (thrown) {
    if (blocksDelete(thrown, state)) throw thrown;
  }
  // What another installation has adopted is not removed either.
  if (retain || state?.yieldedAt !== undefined) removal = "retained";
  return { kind: "done", state: state && { ...state, removal }, hints: [VERSIONS] };
}
