import { FleetsyncError, hasCode, type ErrorBody } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { MemberProgress } from "../../rollout/model.ts";
import { rollUp, type GroupStates, type StageStates } from "../../rollout/states.ts";
import type { MemberRow, UpdateRun } from "./schema.ts";
import { loadRun, readAllRows, type LoadedRun } from "./stored-run.ts";

const ENDED = ["Completed", "Skipped", "Failed", "Stopped"];
const NAMED_IN_ERROR = 10;

interface Span {
  state: string;
  startedAtMs?: number;
  endedAtMs?: number;
  error?: ErrorBody;
}

type Member = Span & MemberRow;

/** The read-only part of a run, as Azure gives it. */
export async function presentRun(run: UpdateRun, context: ResourceContext): Promise<JsonObject> {
  let loaded: LoadedRun;
  try {
    loaded = await loadRun(run, context);
  } catch (error) {
    // The strategy was deleted before it could be copied.
    if (!hasCode(error, "ReferencedResourceNotFound")) throw error;
    return { status: { status: status({ state: "NotStarted", error: error.toBody() }) } };
  }
  const rows = new Map((loaded.unstoredRows ?? (await readAllRows(run, context))).map((row) => [row.name, row]));
  const { state, stages } = rollUp(loaded);
  const membersIn = (groups: GroupStates[]): Member[] =>
    groups.flatMap(({ members }) => members.map((member) => asShown(member, rows.get(member.name))));
  const { nodeImageSelection } = run.spec.properties.managedClusterUpdate;
  const selectedNodeImageVersions =
    nodeImageSelection?.customNodeImageVersions ?? loaded.state.images?.map((version) => ({ version }));
  return {
    strategy: loaded.state.copy?.strategy ?? run.spec.properties.strategy,
    status: {
      status: status({ ...loaded.control, state, error: failureOf(membersIn(stages.flatMap(({ groups }) => groups))) }),
      stages: stages.map((stage) => presentStage(stage, membersIn, loaded.control.endedAtMs)),
      nodeImageSelection: selectedNodeImageVersions && { selectedNodeImageVersions },
    },
  };
}

function presentStage(
  { name, state, record, wait, groups }: StageStates,
  membersIn: (groups: GroupStates[]) => Member[],
  runEndedAtMs: number | undefined,
): JsonObject {
  const endedAtMs = record.passedAtMs ?? (record.startedAtMs && runEndedAtMs);
  const waited = { state: wait.state, startedAtMs: record.waitingSinceMs };
  return {
    name,
    status: status({ state, startedAtMs: record.startedAtMs, endedAtMs, error: failureOf(membersIn(groups)) }),
    groups: groups.map((group) => presentGroup(group, membersIn([group]))),
    afterStageWaitStatus: {
      status: status({ ...waited, endedAtMs: waited.startedAtMs && endedAtMs }),
      waitDurationInSeconds: wait.seconds,
    },
  };
}

function presentGroup({ name, state }: GroupStates, members: Member[]): JsonObject {
  const times = members.flatMap(({ startedAtMs, endedAtMs }) => [startedAtMs ?? [], endedAtMs ?? []].flat());
  const span = times.length > 0 ? { startedAtMs: Math.min(...times), endedAtMs: Math.max(...times) } : {};
  return {
    name,
    status: status({ state, ...span, error: failureOf(members) }),
    members: members.map((member) => {
      const { name, clusterResourceId, operationId, message } = member;
      return { name, clusterResourceId, operationId, message, status: status(member) };
    }),
  };
}

/**
 * `skip` and `start` change a member's state and not its row, so the row may still describe an earlier failure, which
 * must not be shown.
 */
function asShown({ name, state }: MemberProgress, row: MemberRow | undefined): Member {
  const bare = { name, state, clusterResourceId: row?.clusterResourceId ?? "" };
  if (state === "NotStarted") return bare;
  const onRequest = state === "Skipped" && (row?.error !== undefined || row?.endedAtMs === undefined);
  return onRequest ? { ...bare, message: "Skipped on request." } : { ...row, ...bare };
}

function failureOf(members: Member[]): ErrorBody | undefined {
  const failed = members.flatMap(({ name, state, error }) =>
    state === "Failed" && error ? { ...error, target: name } : [],
  );
  const [first] = failed;
  if (!first) return undefined;
  const problem = `The member '${first.target}' failed. ${first.message}`;
  return new FleetsyncError("MemberUpdateFailed", { problem, details: failed.slice(0, NAMED_IN_ERROR) }).toBody();
}

function status({ state, startedAtMs, endedAtMs, error }: Span): JsonObject {
  const iso = (atMs: number | undefined): string | undefined => (atMs ? new Date(atMs).toISOString() : undefined);
  return {
    state,
    startTime: iso(startedAtMs),
    completedTime: ENDED.includes(state) ? iso(endedAtMs) : undefined,
    error,
  };
}
