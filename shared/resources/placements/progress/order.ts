// How a placement tells that its store has been put back from an older copy. Each new pin gets a position, which goes into
// the marks of what is written for it. A position in a cluster that this store never gave out comes from a history that it
// has lost, in which a value may have been replaced for good reason.
//
// Each rollout has a range of positions, which begins at the time so that a restored store does not use a lost range again.
// The positions still only grow when a clock steps back.
import { MS_PER_ROLLOUT, POSITIONS_PER_MS } from "../../../clusters/ownership/order.ts";
import type { ErrorBody } from "../../../common/errors.ts";
import type { MemberStatus, Pin, PinOrder, PlacementState } from "../records/model.ts";

const RANGE = POSITIONS_PER_MS * MS_PER_ROLLOUT;
/** An object that was last written before all of these counts as written by this store. */
const KEPT_ROLLOUTS = 100;

function rangeOf(position: number): number {
  return position - (position % RANGE);
}

/** `firstRevision` is the rollout's own if that is new, and otherwise the next one to be recorded. */
export function withNewRange(order: PinOrder | undefined, firstRevision: number, nowMs: number): PinOrder {
  const { last = 0, rollouts = [] } = order ?? {};
  const byClock = Math.floor(nowMs / MS_PER_ROLLOUT) * RANGE;
  // With a clock that is behind, the very next range is the one that a lost history would have taken too.
  const from = byClock > last ? byClock : rangeOf(last) + (1 + (Math.floor(nowMs) % 97)) * RANGE;
  return { last: from, rollouts: [...rollouts, { from, firstRevision }].slice(-KEPT_ROLLOUTS) };
}

/** Gives the next position to the pins that have been set since the members were stored. */
export function withPositions(
  state: PlacementState,
  members: readonly MemberStatus[],
  stored: ReadonlyMap<string, MemberStatus>,
  nowMs: number,
): { state: PlacementState; members: MemberStatus[] } {
  const isNew = ({ name, pin }: MemberStatus): boolean =>
    !!pin && pin.position === undefined && pin.atMs !== stored.get(name)?.pin?.atMs;
  if (!members.some(isNew)) return { state, members: [...members] };
  const hasRoom = state.order && rangeOf(state.order.last + 1) === state.order.rollouts.at(-1)?.from;
  const order = hasRoom && state.order ? state.order : withNewRange(state.order, state.latest + 1, nowMs);
  const position = order.last + 1;
  return {
    state: { ...state, order: { ...order, last: position } },
    members: members.map((member) =>
      member.pin && isNew(member) ? { ...member, pin: { ...member.pin, position } } : member,
    ),
  };
}

/** Whether this store cannot have written that position for a member with this pin. */
export function isLostWrite(
  { order }: PlacementState,
  { position = 0 }: Pick<Pin, "position">,
  found: number,
): boolean {
  if (found > position) return true;
  const { rollouts = [] } = order ?? {};
  const isForgotten = rollouts.length === KEPT_ROLLOUTS && rollouts.every(({ from }) => found < from);
  const isKnown = [0, rangeOf(position), ...rollouts.map(({ from }) => from)].includes(rangeOf(found));
  return !isKnown && !isForgotten;
}

/** The revisions below this one were recorded before the rollout that wrote the position began. */
function firstRevisionSince({ order, latest }: PlacementState, found: number): number {
  return order?.rollouts.find(({ from }) => from >= rangeOf(found))?.firstRevision ?? latest + 1;
}

/** Whether the pin may be delivered over what was written at that position. */
export function mayWriteOver(state: PlacementState, pin: Pick<Pin, "revision" | "position">, found: number): boolean {
  return !isLostWrite(state, pin, found) || pin.revision >= firstRevisionSince(state, found);
}

/** Whether what was written at that position may be removed. After a lost write, that takes a new revision. */
export function mayRemoveAt(state: PlacementState, found: number): boolean {
  const newest = { revision: state.latest, position: state.order?.last };
  return !isBarredByRestore(state, state.latest) && mayWriteOver(state, newest, found);
}

/** Bars the revisions from before a lost write for good, and has later rollouts come after it. */
export function withLostWrite(state: PlacementState, found: number): PlacementState {
  const bar = firstRevisionSince(state, found);
  const order = { rollouts: [], ...state.order, last: Math.max(state.order?.last ?? 0, found) };
  return bar > state.barredBelow ? { ...state, order, barredBelow: bar, barredByRestore: bar } : { ...state, order };
}

/** A push moves every pin off what it bars. After a restore they stay, until a new revision reaches them. */
export function isBarredByRestore({ barredByRestore = 0, barredBelow }: PlacementState, revision: number): boolean {
  return revision < barredByRestore && barredByRestore === barredBelow;
}

export function barredByRestoreError(revision: number): ErrorBody {
  return {
    code: "StoreBehindCluster",
    message:
      `Revision ${revision} is older than what fleetsync has since written to a cluster, so its data may have been restored from an older copy. ` +
      "Nothing of it is delivered or repaired. A newer revision ends this: let one that is under way go on, or else apply the present spec or use 'retry'.",
  };
}
