import type { WriteOrder } from "../../../clusters/ownership/order.ts";
import type { Host } from "../../../clusters/host/host.ts";
import type { Owner } from "../../../clusters/ownership/marks.ts";
import type { Outcome, PlannedChange, Resource, DriftReport } from "../../../engine/index.ts";
import type { ResourceContext, ResourcePass } from "../../../framework/define.ts";
import type { Pin, Revision, HealthVerdict } from "../records/model.ts";
import type { Variant } from "../spec/schema.ts";

/** One object, or one set of them, that a placement keeps in one namespace of one member. */
export interface TargetSpec {
  placementId: string;
  placementUid: string;
  member: string;
  clusterId: string;
  /** The member's, when the target was made. They choose its deletion policy if the member's row has gone first. */
  labels: Readonly<Record<string, string>>;
  /** Empty for a job that leaves it to its jobspec. */
  namespace: string;
  targetName: string;
  /** How it is to be removed. It is kept here because a target can outlive its placement. */
  removal: Removal;
}

export interface Removal {
  deletionPolicy: "Delete" | "Retain";
  purgeOnDelete?: boolean;
  scope?: "cluster" | "namespace";
}

/** Which round a verdict is about, and two clocks that run within it. */
export interface VerdictTimes {
  round: number;
  /** The first delivery, from which the health timeout runs. */
  deliveredAtMs?: number;
  /** The first of the passes that have now failed in a row. */
  failingSinceMs?: number;
}

/** A hidden resource that a placement owns, which keeps one object in one namespace of one member. */
export type Target<State = object> = Resource<TargetSpec, State & { verdict?: HealthVerdict & VerdictTimes }>;

/** What one target is to hold. */
export interface DesiredDelivery {
  owner: Owner;
  site: TargetSpec;
  pin: Pin;
  revision: Pick<Revision, "revision" | "objects">;
  /** With its write-only fields. */
  variant: Variant;
  generated: Readonly<Record<string, string>>;
  /** For the object's mark. A drift check and a dry run, which write nothing, have one too. */
  order: WriteOrder;
}

/** Adapts one of the ordinary reconcilers to placements. It delivers nothing itself. */
export interface Payload<State extends object = object> {
  /** The last word of its targets' type. */
  collection: string;
  platforms: readonly Host["platform"][];
  sites(variant: Variant): Pick<TargetSpec, "namespace" | "targetName" | "removal">[];
  /** Throws a 400 if the variant cannot go to this cluster, or cannot be staged. */
  check(variant: Variant, use: { clusterId?: string; staged: boolean }): void;
  reconcile(target: Target<State>, desired: DesiredDelivery, pass: ResourcePass<State>): Promise<Outcome<State>>;
  /** Asked only once what is desired has been delivered. */
  checkHealth(state: State | undefined, desired: DesiredDelivery, context: ResourceContext): Promise<HealthVerdict>;
  remove(target: Target<State>, pass: ResourcePass<State>): Promise<Outcome<State>>;
  /** `desiredOf` knows every target that is not a tombstone. */
  detectDrift(
    targets: readonly Target<State>[],
    desiredOf: (target: Target<State>) => DesiredDelivery | undefined,
    context: ResourceContext,
  ): Promise<DriftReport<Target<State>>>;
  whatIf(desired: DesiredDelivery, state: State | undefined, context: ResourceContext): Promise<PlannedChange[]>;
  whatIfRemoved(target: Target<State>, context: ResourceContext): Promise<PlannedChange[]>;
}

/** A spec has one of `secret`, `flux` and `nomadJob`, and a payload is only ever given a spec of its own kind. */
export function required<Block>(block: Block | undefined): Block {
  if (block === undefined) throw new TypeError("A payload was given another kind's spec.");
  return block;
}
