import { templateNames } from "../../delivery/secret/shape/templates.ts";
import type { SyncState } from "../../delivery/secret/state.ts";
import type { ResourceRecord } from "../../engine/index.ts";
import type { Target } from "../placements/payloads/payload.ts";
import {
  MEMBER,
  REVISION,
  revisionName,
  type Placement,
  type Revision,
  type Rollout,
  type MemberStatus,
} from "../placements/records/model.ts";
import { resolveFor } from "../placements/selection/members.ts";
import { keySources, type Variant } from "../placements/spec/schema.ts";
import { statusOf, type PlacementStatus } from "../placements/status.ts";
import type { InventoryTarget } from "./items.ts";
import type { Lookups } from "./lookups.ts";
import { reasonOf, targetStatusOf, type TargetStatus } from "./target-status.ts";
import { describeTarget, heldObjects } from "./targets.ts";

interface PlacementView {
  placement: Placement;
  rollout: Rollout;
  status: PlacementStatus;
  seats: Map<string, MemberStatus>;
}

/** One of the hidden records through which a placement delivers a secret. */
export async function describeDelivery(record: ResourceRecord, lookups: Lookups): Promise<InventoryTarget[]> {
  const target = record as unknown as Target<SyncState>;
  const { placementId, member, targetName } = target.spec;
  const { state } = target;
  const scene = await viewOf(placementId, lookups);
  const seat = scene?.seats.get(member);
  const variant = scene && seat && (await variantOf(scene, seat, lookups));
  const described = await describeTarget(record, lookups, {
    resourceId: placementId,
    name: targetName,
    vault: variant?.secret?.vault,
    state,
    standing: scene && seat ? placedStatus(record, scene, seat) : targetStatusOf(record, state),
    wanted: () => wantedBy(variant),
  });
  return [{ ...described, stage: seat?.stage, revision: seat?.pin?.revision }];
}

/** Members that no revision has reached have no such record yet, and are still something to wait for. */
export async function describeUnreached({ id, spec }: ResourceRecord, lookups: Lookups): Promise<InventoryTarget[]> {
  const scene = (spec as Placement["spec"]).properties.secret && (await viewOf(id, lookups));
  if (!scene || scene.placement.deleting) return [];
  const waiting = [...scene.seats.values()].filter(({ pin, state }) => !pin && state !== "Skipped");
  const described = waiting.map(async (seat): Promise<InventoryTarget[]> => {
    const [variant, cluster] = await Promise.all([variantOf(scene, seat, lookups), lookups.cluster(seat.clusterId)]);
    return (variant?.namespaces ?? []).map((namespace) => ({
      kind: "target",
      resourceId: id,
      ...cluster,
      namespace,
      name: variant?.targetName ?? "",
      vault: variant?.secret?.vault,
      objects: heldObjects(undefined, wantedBy(variant)),
      stage: seat.stage,
      ...held(scene, seat),
    }));
  });
  return (await Promise.all(described)).flat();
}

function placedStatus(record: ResourceRecord, scene: PlacementView, seat: MemberStatus): TargetStatus {
  const { state } = record as unknown as Target<SyncState>;
  const behindSince = new Date(seat.pin?.atMs ?? scene.rollout.startedAtMs).toISOString();
  const delivery = targetStatusOf({ ...record, systemData: { lastModifiedAt: behindSince } }, state);
  if (delivery.state !== "Current") return delivery;
  const said = state?.verdict?.round === seat.round ? state.verdict : undefined;
  if (said?.kind === "failed") return { state: "Failed", reason: reasonOf(said.error), behindSince };
  if (said?.kind !== "healthy" && !seat.recheck) {
    const message = said?.kind === "progressing" ? `Waiting for ${said.waitingFor}.` : "It is being delivered.";
    return { state: "Pending", reason: { code: "Delivering", message }, behindSince };
  }
  return seat.pin?.revision === scene.rollout.revision ? delivery : held(scene, seat);
}

function held(scene: PlacementView, seat: MemberStatus): TargetStatus {
  const { revision, startedAtMs } = scene.rollout;
  const message = `Revision ${revision} has not reached this member of the stage '${seat.stage}'. ${whyHeld(scene, seat)}`;
  return { state: "Held", reason: { code: "HeldByStage", message }, behindSince: new Date(startedAtMs).toISOString() };
}

function whyHeld({ placement: { name }, rollout, status }: PlacementView, seat: MemberStatus): string {
  const { awaitingApproval: gate, state } = status;
  if (gate) return `The stage '${gate}' awaits approval: fleetsync rollout approve ${name}.`;
  if (state === "Stopped" || state === "Failed") {
    return `The rollout has ${state.toLowerCase()}. To go on: fleetsync rollout start ${name}.`;
  }
  if (seat.state === "Skipped" && seat.rollout === rollout.serial) {
    return "The member was skipped, and waits for the next revision.";
  }
  return "It follows when the stages before it have passed.";
}

function viewOf(placementId: string, lookups: Lookups): Promise<PlacementView | undefined> {
  return lookups.once(`scene ${placementId}`, async () => {
    const placement = await lookups.get<Placement>(placementId);
    if (!placement?.state) return undefined;
    const { rollout } = placement.state;
    const [revision, seats] = await Promise.all([
      revisionOf(placement, rollout.revision, lookups),
      lookups.context.store.parts<MemberStatus>(placement, MEMBER),
    ]);
    const status = revision && statusOf(placement.state, revision, seats);
    return status && { placement, rollout, status, seats: new Map(seats.map((seat) => [seat.name, seat])) };
  });
}

/** Gives nothing for one that has just been dropped, since one placement must not fail the whole list. */
function revisionOf(placement: Placement, revision: number, lookups: Lookups): Promise<Revision | undefined> {
  const read = (): Promise<Revision | undefined> =>
    lookups.context.store.part(placement, REVISION, revisionName(revision));
  return lookups.once(`revision ${placement.uid} ${revision}`, read);
}

/** The spec that the member has, or is to get, with its overrides. */
async function variantOf(
  { placement, rollout }: PlacementView,
  seat: MemberStatus,
  lookups: Lookups,
): Promise<Variant | undefined> {
  const revision = await revisionOf(placement, seat.pin?.revision ?? rollout.revision, lookups);
  return revision && resolveFor(revision.properties, seat).variant;
}

function wantedBy(variant: Variant | undefined): string[] {
  const secret = variant?.secret;
  return secret ? [...keySources(secret).map(([, { object }]) => object), ...templateNames(secret.templates)] : [];
}
