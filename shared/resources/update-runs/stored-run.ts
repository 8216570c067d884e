// Loads and stores an update run. Its state is small; the list of stages and each member's progress are rows of their
// own (parts).

import { sameText } from "../../common/resource-id.ts";
import { referenceNotFound, type Part } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { membersOf, NEW_CONTROL, type MemberState, type Run, type Stage } from "../../rollout/model.ts";
import { assignStages } from "../../rollout/stages.ts";
import { listMembers } from "../fleets/members.ts";
import { fleetIdOf } from "../fleets/names.ts";
import type { UpdateStrategy } from "../fleets/strategies.ts";
import type { MemberRow, UpdateRun, UpdateRunState } from "./schema.ts";

const MEMBER = "member";
const STAGES_PART = { kind: "roster", name: "stages" };

const STATES = new Map<string, MemberState>(
  (["NotStarted", "Running", "Completed", "Skipped", "Failed"] as const).map((state) => [state.charAt(0), state]),
);

/** A run as the planner takes it, with states that the caller may change and then store by `storedState`. */
export interface LoadedRun extends Run {
  progress: Map<string, { state: MemberState }>;
  state: UpdateRunState;
  /** Only before the start, while the run's members are whoever is in the fleet: the rows that a start would store. */
  unstoredRows?: MemberRow[];
}

export function hasStarted({ state }: UpdateRun): boolean {
  return state?.marks !== undefined;
}

/** The run's state, with its copy of the strategy that `updateStrategyId` names. */
export async function withStrategyCopy({ spec, state }: UpdateRun, context: ResourceContext): Promise<UpdateRunState> {
  const base = state ?? { control: NEW_CONTROL };
  const id = spec.properties.updateStrategyId;
  if (sameText(id, base.copy?.id)) return base;
  if (id === undefined) return { ...base, copy: undefined };
  const original = await context.store.get<UpdateStrategy>(id);
  if (!original) throw referenceNotFound({ id, field: "properties.updateStrategyId" });
  return { ...base, copy: { id, strategy: original.spec.properties.strategy } };
}

export async function loadRun(run: UpdateRun, context: ResourceContext): Promise<LoadedRun> {
  if (run.state?.marks === undefined) return loadUnstarted(run, context);
  const { control, marks } = run.state;
  const stages = (await context.store.part<Stage[]>(run, STAGES_PART.kind, STAGES_PART.name)) ?? [];
  const states = stages
    .flatMap(membersOf)
    .map((name, index) => [name, { state: STATES.get(marks.charAt(index)) ?? "NotStarted" }] as const);
  return { stages, control, progress: new Map(states), state: run.state };
}

async function loadUnstarted(run: UpdateRun, context: ResourceContext): Promise<LoadedRun> {
  const [state, listed] = await Promise.all([withStrategyCopy(run, context), listMembers(fleetIdOf(run.id), context)]);
  const members = listed.map(({ name, spec }) => ({ name, ...spec.properties }));
  const stages = assignStages(state.copy?.strategy ?? run.spec.properties.strategy, members);
  const inSomeStage = new Set(stages.flatMap(membersOf));
  return {
    stages,
    state,
    control: state.control,
    progress: new Map(state.skippedEarly?.map((name) => [name, { state: "Skipped" }])),
    unstoredRows: members.flatMap(({ name, clusterResourceId }) =>
      inSomeStage.has(name) ? { name, clusterResourceId } : [],
    ),
  };
}

export function storedState({ stages, progress, control, state }: LoadedRun): UpdateRunState {
  if (control.state === "NotStarted") return { ...state, control, skippedEarly: [...progress.keys()] };
  const marks = stages.flatMap(membersOf).map((name) => (progress.get(name)?.state ?? "NotStarted").charAt(0));
  return { ...state, control, marks: marks.join(""), skippedEarly: undefined };
}

/** What a first start stores. From then on the run has these members, whoever joins the fleet. */
export function membershipParts({ stages, unstoredRows }: LoadedRun): Part[] {
  return unstoredRows ? [...unstoredRows.map(memberPart), { ...STAGES_PART, value: stages }] : [];
}

export function memberPart(row: MemberRow): Part {
  return { kind: MEMBER, name: row.name, value: row };
}

export async function readRows(run: UpdateRun, names: string[], context: ResourceContext): Promise<MemberRow[]> {
  const rows = await Promise.all(names.map((name) => context.store.part<MemberRow>(run, MEMBER, name)));
  return rows.flatMap((row) => row ?? []);
}

export function readAllRows(run: UpdateRun, context: ResourceContext): Promise<MemberRow[]> {
  return context.store.parts<MemberRow>(run, MEMBER);
}
