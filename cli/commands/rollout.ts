import { FleetsyncError } from "../../shared/common/errors.ts";
import { getPath } from "../../shared/common/json.ts";
import type { ResourceId } from "../../shared/common/resource-id.ts";
import { OWN_API_VERSION } from "../../shared/framework/define.ts";
import { labelOf } from "../client/kinds.ts";
import { findOne, readTarget } from "../client/lookup.ts";
import { resourcePath, Service } from "../client/service.ts";
import { printData, say, state, table, warningLines, type Format } from "../client/terminal.ts";
import { age } from "../client/text.ts";
import { agreeOnMove, isMove } from "./rollout-moves.ts";
import { followRollout, headline, type RolloutStatus } from "./rollout-view.ts";

export interface RolloutOptions {
  output: Format;
  timeout: number;
  wait?: boolean;
  follow?: boolean;
  revision?: number;
  toRevision?: number;
  from?: number;
  dryRun?: boolean;
  yes?: boolean;
  stage?: string[];
  group?: string[];
  member?: string[];
  waitAfter?: string[];
}

interface Revision {
  revision: number;
  createdAt: string;
  cause: string;
  state: string;
  barred?: boolean;
  objects: { vault: string; name: string; version: string }[];
}

/** `verb` is the subcommand's name. */
export async function rollout(verb: string, name: string, options: RolloutOptions): Promise<void> {
  const target = name.includes("/") ? readTarget(name) : readTarget("placement", name);
  const service = new Service();
  const { id, shown } = await findOne(service, target);
  const { output, follow: forever } = options;
  if (verb === "history") return history(service, id, output);

  if (verb !== "watch") {
    const seen: RolloutStatus = getPath(shown, "properties.status") ?? {};
    const { action, body } = requestFor(verb, id, seen, options);
    const post = async (more: object): Promise<unknown> =>
      (await service.call("POST", resourcePath(id.id, OWN_API_VERSION, `/${action}`), { ...body, ...more })).body;
    const agreed = isMove(action) ? await agreeOnMove(action, { id, seen, post }, options) : {};
    if (!agreed) return;
    const status: RolloutStatus = getPath(await post(agreed), "properties.status") ?? {};
    if (!options.wait) {
      return output === "table"
        ? say([headline(id, status), ...warningLines(status.warnings)])
        : printData(status, output);
    }
  }
  const deadlineMs = forever ? Infinity : Date.now() + options.timeout * 1000;
  if (!(await followRollout(service, id, { deadlineMs, output, forever, undoing: verb === "undo" })))
    process.exitCode = 1;
}

function requestFor(
  verb: string,
  id: ResourceId,
  status: RolloutStatus,
  options: RolloutOptions,
): { action: string; body: object } {
  switch (verb) {
    case "approve": {
      const stage = options.stage?.at(-1) ?? status.awaitingApproval;
      if (stage) return { action: verb, body: { stage, revision: options.revision ?? status.revision } };
      const problem = `${labelOf(id)} awaits no approval: it is ${status.state}.`;
      throw new FleetsyncError("NothingToApprove", { problem });
    }
    case "skip":
      return { action: verb, body: { targets: skipTargets(options) } };
    case "undo":
      return { action: "rollback", body: { revision: options.toRevision } };
    default:
      return { action: verb === "push-now" ? "pushNow" : verb, body: {} };
  }
}

function skipTargets({ member, group, stage, waitAfter }: RolloutOptions): { type: string; name: string }[] {
  const named = { Member: member, Group: group, Stage: stage, AfterStageWait: waitAfter };
  const targets = Object.entries(named).flatMap(([type, names = []]) => names.map((name) => ({ type, name })));
  if (targets.length > 0) return targets;
  throw new FleetsyncError("InvalidInput", {
    problem: "Say what to skip: --member, --group, --stage or --wait-after.",
  });
}

async function history(service: Service, id: ResourceId, output: Format): Promise<void> {
  const revisions = await service.list<Revision>(resourcePath(id.id, OWN_API_VERSION, "/revisions"));
  if (output !== "table") return printData(revisions, output);
  const rows = revisions.map((each) => [
    String(each.revision),
    state(each.barred ? `${each.state} (barred)` : each.state),
    age(each.createdAt),
    each.cause,
    each.objects.map(({ vault, name, version }) => `${vault}/${name}@${version.slice(0, 8)}`).join(" "),
  ]);
  say(table(rows, ["REVISION", "STATE", "AGE", "CAUSE", "VERSIONS"]));
}
