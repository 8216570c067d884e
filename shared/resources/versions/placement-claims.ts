import { groupBy } from "../../common/collections.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { MEMBER, REVISION, type MemberStatus, type Placement, type Revision } from "../placements/records/model.ts";
import { versionsOf } from "../placements/selection/vault-versions.ts";
import type { Claim } from "./claims.ts";
import type { Use } from "./schema.ts";

const MEMBERS_NAMED = 5;

export interface PlacementView {
  placement: Placement;
  members: Map<string, MemberStatus>;
  revisions: Map<number, Revision>;
}

/** Members before revisions, since a revision is stored before any pin to it. */
export async function readPlacement(placement: Placement, { store }: ResourceContext): Promise<PlacementView> {
  const members = await store.parts<MemberStatus>(placement, MEMBER);
  const revisions = await store.parts<Revision>(placement, REVISION);
  return {
    placement,
    members: new Map(members.map((member) => [member.name, member])),
    revisions: new Map(revisions.map((revision) => [revision.revision, revision])),
  };
}

/** The revisions that the placement may deliver without anybody asking it to. */
export function claimsOfPlacement({ placement, members, revisions }: PlacementView): Claim[] {
  const { state, id, uid } = placement;
  if (!state) return [];
  const { rollout, completed, stageRevisions, barredBelow } = state;
  const reasons = new Map<number, Pick<Use, "code" | "message">>();
  const note = (revision: number | undefined, code: Use["code"], message: string): void => {
    if (revision !== undefined && !reasons.has(revision)) reasons.set(revision, { code, message });
  };

  for (const [revision, pinned] of groupBy(members.values(), ({ pin }) => pin?.revision)) {
    const names = pinned.slice(0, MEMBERS_NAMED).map(({ name }) => name);
    const more = pinned.length > names.length ? ` and ${pinned.length - names.length} more` : "";
    note(revision, "Pinned", `It is in revision ${revision}, the pin of ${names.join(", ")}${more}.`);
  }
  note(rollout.revision, "Pinned", `It is in revision ${rollout.revision}, the present one.`);
  if (completed !== undefined && completed >= barredBelow) {
    const message = `The rollout of revision ${rollout.revision} has not completed, and could go back to ${completed}, which has it.`;
    note(completed, "RollbackTarget", message);
  }
  for (const { stage, revision } of stageRevisions.filter((each) => each.revision >= barredBelow)) {
    note(
      revision,
      "Pinned",
      `It is in revision ${revision}, which a member that joins the stage '${stage}' would get.`,
    );
  }

  return [...reasons].flatMap(([number, reason]) => {
    const revision = revisions.get(number);
    const use = { id: uid, ...reason, resourceId: id, dismissible: false };
    const versions = revision ? versionsOf(revision, [...members.values()]) : [];
    return versions.map((version): Claim => ({ kind: "exact", ...version, use }));
  });
}
