import { clusterOf, type NomadHost } from "../../clusters/host/host.ts";
import { findNomadHost } from "../../clusters/nomad/host.ts";
import { checkOrder, mayRemove } from "../../clusters/ownership/access.ts";
import { inSpecOrder } from "../../clusters/ownership/in-spec-order.ts";
import { mayOwnObject } from "../../clusters/ownership/nomad-claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import type { Decision, Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import type { ObjectKind, ObjectResource, ObjectState } from "./kind.ts";
import { ownershipByMark, readMark, readPresentMark } from "./marks.ts";
import { observeObject, unclaimed } from "./observe.ts";

type Pass = ResourcePass<ObjectState>;

/** Deletes the object, unless it is to be kept or is no longer this resource's, and takes its mark away. */
export async function removeObject(
  kind: ObjectKind,
  resource: ObjectResource,
  pass: Pass,
): Promise<Outcome<ObjectState>> {
  const { state } = resource;
  const host = await findNomadHost(clusterOf(resource), pass);
  if (!host) return { kind: "done", state: {} };
  const keeps = resource.spec.properties.deletionPolicy === "Retain" || !kind.list || state?.yieldedAt !== undefined;
  if (!keeps && mayOwnObject(state)) {
    return inSpecOrder(resource, (order) =>
      pass.apply({ watch: [], read: () => decide(kind, resource, { host, order }, pass) }),
    );
  }

  // Only a mark can be left, which must not hold up the delete. The sweep of the tombstone tries again.
  const markedKey = state?.delivered?.key ?? state?.markedKey;
  try {
    if (markedKey !== undefined) await (await readMark(kind, host, resource, markedKey)).remove(resource);
    return { kind: "done", state: {} };
  } catch {
    return { kind: "done", state: { markedKey } };
  }
}

async function decide(
  kind: ObjectKind,
  resource: ObjectResource,
  { host, order }: { host: NomadHost; order: WriteOrder },
  pass: Pass,
): Promise<Decision<Outcome<ObjectState>>> {
  const observation = await observeObject(kind, host, resource);
  const { ours, duplicates, remote, claim } = observation;
  const variable = await readPresentMark(kind, host, resource, observation);
  const ownership = await ownershipByMark(kind, resource, { observation, live: ours, variable }, pass);
  const isStillOurs = ours && (!ownership || mayRemove(ownership, { isNamedBySpec: true }));
  const toDelete = await unclaimed([...(isStillOurs ? [ours] : []), ...duplicates], observation, pass);
  // The tombstone keeps only what could still arrive, so it has no way to touch a later object of the same name.
  const result = { kind: "done", state: { attempts: observation.attempts } } as const;
  if (toDelete.length === 0 && !variable.isRemovableBy(resource)) return { result };
  return {
    async write() {
      checkOrder(ownership, order, claim.description);
      for (const live of toDelete) await remote.remove(live);
      await variable.remove(resource);
      return result;
    },
  };
}
