import { sameJson } from "../../common/json.ts";
import type { Outcome, OwnedChange, Part, Report } from "../../engine/resource-type.ts";
import type { ResourceContext, ResourcePass } from "../define.ts";
import { listMembers, membersTopic, type FleetMember } from "../fleets/members.ts";
import { advance } from "./advance.ts";
import { choose, resolveFor } from "./members.ts";
import { MEMBER, pinTopic, progressTopic, type Placement, type PlacementState, type Seat } from "./model.ts";
import { revise } from "./revise.ts";
import { readRevision, unsealRevision } from "./revisions.ts";
import type { PlacementProperties } from "./schema.ts";
import { seatMembers, withVerdict } from "./seats.ts";
import { creation, deletion, Targets, wantedTargets } from "./targets.ts";

/** A report with more rows than this may take several commits. */
const ROWS_AT_ONCE = 25;
/** While the vault fails, the sweep leaves the placement to its own timer, so that must not be set far off. */
const LONGEST_WAIT_IN_FAILURE_MS = 60_000;

type Pass = ResourcePass<PlacementState>;

export async function reconcilePlacement(placement: Placement, pass: Pass): Promise<Outcome<PlacementState>> {
  const { fleetId, updateStrategyId } = placement.spec.properties;
  await pass.watch([
    membersTopic(fleetId),
    progressTopic(placement.id),
    ...(updateStrategyId ? [updateStrategyId] : []),
  ]);
  const fleet = await listMembers(fleetId, pass);
  const { state, error } = await revise(placement, fleet, pass);
  const { againAfterMs, ...report } = state ? await roll(placement, state, fleet, pass) : { againAfterMs: undefined };
  if (!error) return { kind: "done", againAfterMs, ...report };
  return {
    kind: "failed",
    error,
    againAfterMs: againAfterMs && Math.min(againAfterMs, LONGEST_WAIT_IN_FAILURE_MS),
    ...report,
  };
}

/** Moves the rollout on: hears the targets, decides the pins, and makes and deletes targets to suit them. */
async function roll(
  placement: Placement,
  state: PlacementState,
  fleet: readonly FleetMember[],
  pass: Pass,
): Promise<Report<PlacementState> & { againAfterMs?: number }> {
  const [revision, stored, targets] = await Promise.all([
    readRevision(placement, state.rollout.revision, pass),
    readSeats(placement, pass),
    Targets.read(placement, pass),
  ]);
  const nowMs = Date.now();
  const seated = seatMembers(state, revision, choose(revision.properties, fleet), stored, nowMs);
  const specs = await specsOf(placement, [revision.revision, ...seated.map(({ pin }) => pin?.revision)], pass);
  const wishes = (seat: Seat): ReturnType<typeof resolveFor> | undefined => {
    const properties = seat.pin && specs.get(seat.pin.revision);
    return properties && resolveFor(properties, seat);
  };
  const heard = seated.map((seat) => {
    const { variant, error } = wishes(seat) ?? {};
    const verdict = variant
      ? targets.verdictOn(seat, wantedTargets(placement, seat, variant))
      : error && ({ kind: "failed", error } as const);
    return verdict ? withVerdict(seat, verdict, state.rollout, revision) : seat;
  });
  const step = advance(state, revision, heard, nowMs);

  const owned = [
    ...step.seats.flatMap((seat): OwnedChange[] => {
      const { variant } = wishes(seat) ?? {};
      if (!variant) return [];
      const wanted = wantedTargets(placement, seat, variant);
      // What the member held before goes only once its replacement works.
      const surplus = targets.verdictOn(seat, wanted).kind === "healthy" ? targets.surplus(seat.name, wanted) : [];
      return [
        ...wanted.filter((each) => !targets.find(each)).map(creation),
        ...surplus.flatMap((target) => deletion(target, variant)),
      ];
    }),
    ...departures(placement, step.seats, stored, targets),
  ];
  const parts = seatParts(placement, step.seats, stored);
  // A member that can get nothing of its new pin has no target to say so.
  const isUnheard = step.seats.some((seat) => seat.state === "Running" && wishes(seat)?.error);
  const againAtMs = isUnheard ? nowMs : step.againAtMs;
  const rest = {
    parts,
    owned,
    againAfterMs: againAtMs === undefined ? undefined : Math.max(againAtMs - Date.now(), 0),
  };
  const decision = { state: step.state, events: step.events };
  if (parts.length + owned.length <= ROWS_AT_ONCE || sameJson(step.state, state)) return { ...decision, ...rest };
  // No pin may be stored before the decision that allows it.
  await pass.save(decision);
  return rest;
}

export async function readSeats(placement: Placement, context: ResourceContext): Promise<Map<string, Seat>> {
  return new Map((await context.parts<Seat>(placement, MEMBER)).map((seat) => [seat.name, seat]));
}

async function specsOf(
  placement: Placement,
  revisions: readonly (number | undefined)[],
  context: ResourceContext,
): Promise<Map<number, PlacementProperties>> {
  const distinct = [...new Set(revisions)].filter((revision) => revision !== undefined);
  const read = async (number: number): Promise<[number, PlacementProperties]> => {
    const { properties } = await unsealRevision(placement, await readRevision(placement, number, context), context);
    return [number, properties];
  };
  return new Map(await Promise.all(distinct.map(read)));
}

/** The rows of the seats that have changed or gone. A new round is signalled to the seat's targets as it is stored. */
export function seatParts({ uid }: Placement, seats: readonly Seat[], stored: ReadonlyMap<string, Seat>): Part[] {
  const seated = new Set(seats.map(({ name }) => name));
  const changed = seats.filter((seat) => !sameJson(seat, stored.get(seat.name)));
  return [
    ...changed.map((seat): Part => {
      const before = stored.get(seat.name);
      const isNewRound = seat.pin && seat.round !== before?.round;
      return { kind: MEMBER, name: seat.name, value: seat, signal: isNewRound ? pinTopic(uid, seat.name) : undefined };
    }),
    ...[...stored.keys()].filter((name) => !seated.has(name)).map((name) => ({ kind: MEMBER, name })),
  ];
}

/** The targets of members that have left, or are no longer chosen. */
function departures(
  placement: Placement,
  seats: readonly Seat[],
  stored: ReadonlyMap<string, Seat>,
  targets: Targets,
): OwnedChange[] {
  const clusters = new Map(seats.map(({ name, clusterId }) => [name, clusterId.toLowerCase()]));
  const gone = targets.all.filter(({ spec }) => clusters.get(spec.member) !== spec.clusterId.toLowerCase());
  return gone.flatMap((target) => deleteBySpec(placement, target, stored, false));
}

function deleteBySpec(
  { spec }: Placement,
  target: Targets["all"][number],
  seats: ReadonlyMap<string, Seat>,
  force: boolean,
): OwnedChange[] {
  const labels = seats.get(target.spec.member)?.labels ?? {};
  return deletion(target, resolveFor(spec.properties, { labels, clusterId: target.spec.clusterId }).variant, force);
}

/** A placement is gone when its targets are. A forced delete leaves them to finish by themselves. */
export async function removePlacement(placement: Placement, pass: Pass): Promise<Outcome<PlacementState>> {
  if (placement.goneAtMs !== undefined) return { kind: "done" };
  await pass.watch([progressTopic(placement.id)]);
  const [targets, seats, { spec }] = await Promise.all([
    Targets.read(placement, pass),
    readSeats(placement, pass),
    pass.unseal(placement),
  ]);
  const force = placement.deleting?.force ?? false;
  const owned = targets.all.flatMap((target) => deleteBySpec({ ...placement, spec }, target, seats, force));
  const [first, ...others] = targets.all.toSorted((a, b) => Number(!a.problem) - Number(!b.problem));
  if (!first || force) return { kind: "done", owned };
  const more = others.length > 0 ? `, and of ${others.length} more targets` : "";
  const why = first.problem ? ` (${first.problem.message})` : "";
  return {
    kind: "again",
    afterMs: 5000,
    owned,
    waitingFor: `the removal from the member '${first.spec.member}'${why}${more}`,
  };
}
