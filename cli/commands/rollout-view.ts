import { groupBy } from "../../shared/common/collections.ts";
import type { ErrorBody } from "../../shared/common/errors.ts";
import type { ResourceId } from "../../shared/common/resource-id.ts";
import type { Warning } from "../../shared/common/warnings.ts";
import { OWN_API_VERSION } from "../../shared/framework/define.ts";
import { labelOf } from "../client/kinds.ts";
import { pause } from "../client/operations.ts";
import { resourcePath, type Service } from "../client/service.ts";
import { isLive, LiveView, printData, render, say, state, table, warn, warningLines } from "../client/terminal.ts";
import type { Format, Line, Piece } from "../client/terminal.ts";
import { duration } from "../client/text.ts";

export interface RolloutStatus {
  revision?: number;
  state?: string;
  message?: string;
  error?: ErrorBody;
  awaitingApproval?: string;
  approvals?: { stage: string; revision: number; by: string }[];
  stages?: { name: string; state: string; waitUntil?: string }[];
  warnings?: Warning[];
  members?: Member[];
}

interface Member {
  name: string;
  stage: string;
  revision?: number;
  holds?: number;
  state: string;
  waitingFor?: string;
  error?: ErrorBody;
  needsPerson?: boolean;
}

export interface Following {
  deadlineMs: number;
  output?: Format;
  /** Going back is what was asked for, so it is no failure. */
  undoing?: boolean;
  /** Goes on past every end. */
  forever?: boolean;
}

const GOOD_ENDS = ["Completed", "Skipped", "AwaitingApproval"];
const BAD_ENDS = ["Failed", "RolledBack", "Stopped"];

async function readStatus(service: Service, id: ResourceId): Promise<RolloutStatus> {
  const placement = await service.get<{ properties: { status?: RolloutStatus } }>(resourcePath(id.id, OWN_API_VERSION));
  return placement.properties.status ?? {};
}

/**
 * Shows a rollout until it completes, awaits approval or fails. Gives whether it went well, which it has not while a
 * deferred member needs a person.
 */
export async function followRollout(service: Service, id: ResourceId, following: Following): Promise<boolean> {
  const { deadlineMs, output = "table", undoing, forever } = following;
  const view = new LiveView(process.stdout);
  let told = new Set<string>();
  for (let round = 0; ; round++) {
    const status = await readStatus(service, id);
    const { state: now = "" } = status;
    const ended = !forever && [...GOOD_ENDS, ...BAD_ENDS].includes(now);
    if (ended || Date.now() >= deadlineMs) {
      view.clear();
      if (output === "table") say(picture(id, status));
      else printData(status, output);
      if (!ended) warn([`The rollout of ${labelOf(id)} did not end in time. It goes on in the service.`]);
      const isGoodEnd = GOOD_ENDS.includes(now) || (!!undoing && now === "RolledBack");
      return ended && isGoodEnd && stuckMembers(status).length === 0;
    }
    if (output === "table" && isLive(process.stdout)) view.draw(picture(id, status));
    else {
      // A log gets one line for each move.
      const lines = moves(id, status);
      warn(lines.filter((line) => !told.has(line)));
      told = new Set(lines);
    }
    await pause(round);
  }
}

function stuckMembers({ members = [] }: RolloutStatus): string[] {
  // What a restore has barred is stuck too, although its member was done.
  const isStuck = ({ state: now, error }: Member): boolean =>
    now === "Deferred" || error?.code === "StoreBehindCluster";
  return members
    .filter((member) => member.needsPerson && isStuck(member) && member.state !== "NotStarted")
    .map(({ name }) => name);
}

function revisionOf({ revision, holds, state: now }: Member): string {
  if (!revision) return "-";
  const isBehind = holds !== revision && (holds !== undefined || now === "Deferred");
  return `revision ${revision}${isBehind ? ` (holds ${holds ?? "none"})` : ""}`;
}

export function headline(id: ResourceId, { revision, state: now = "NotStarted" }: RolloutStatus): Piece[] {
  return [{ text: labelOf(id), tone: "strong" }, revision ? ` revision ${revision}: ` : ": ", state(now)];
}

function causeOf({ error, waitingFor }: { error?: ErrorBody; waitingFor?: string }): string {
  return error ? `${error.code}: ${error.message}` : waitingFor ? `waiting for ${waitingFor}` : "";
}

function moves(id: ResourceId, status: RolloutStatus): string[] {
  const members = (status.members ?? []).filter((member) => member.state !== "NotStarted");
  return [
    render(headline(id, status), false),
    ...members.map((member) => `  ${member.stage}/${member.name}: ${member.state} ${causeOf(member)}`),
    ...warningLines(status.warnings).map((line) => render(line, false)),
  ];
}

function picture(id: ResourceId, status: RolloutStatus): Line[] {
  const { stages = [], members = [], approvals = [], revision, awaitingApproval } = status;
  const byStage = groupBy(members, ({ stage }) => stage);
  const rows = stages.flatMap((stage): Piece[][] => {
    const own = byStage.get(stage.name) ?? [];
    const done = own.filter((member) => ["Completed", "RolledBack"].includes(member.state)).length;
    const approval = approvals.find((each) => each.stage === stage.name && each.revision === revision);
    const waitMs = Date.parse(stage.waitUntil ?? "") - Date.now();
    const remarks = [approval && `approved by ${approval.by}`, waitMs > 0 && `waits ${duration(waitMs)} more`];
    return [
      [
        { text: stage.name, tone: "strong" },
        state(stage.state),
        `${done} of ${own.length}`,
        remarks.filter(Boolean).join(", "),
      ],
      ...own.map((member, index) => [
        `${index === own.length - 1 ? "└" : "├"} ${member.name}`,
        state(member.state),
        revisionOf(member),
        causeOf(member),
      ]),
    ];
  });
  const name = labelOf(id).replace(/^placement\//, "");
  const next =
    awaitingApproval &&
    `To go on: fleetsync rollout approve ${name} --stage ${awaitingApproval} --revision ${revision}`;
  const again =
    status.state === "RolledBack" &&
    `A good vault version or a changed spec rolls out by itself. If the cause lay elsewhere: fleetsync rollout retry ${name}`;
  const stuck = stuckMembers(status);
  const waiting = stuck.length > 0 && `Someone must act on the error of ${stuck.join(", ")}: waiting will not mend it.`;
  const given = (lines: readonly (string | false | undefined)[]): string[] =>
    lines.filter((line): line is string => !!line);
  return [
    headline(id, status),
    ...table(rows),
    ...given([status.message, causeOf(status), waiting]),
    ...warningLines(status.warnings),
    ...given([next, again]),
  ];
}
