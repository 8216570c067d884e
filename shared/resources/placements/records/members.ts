import { sameJson } from "../../../common/json.ts";
import type { Part } from "../../../engine/index.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import { MEMBER, pinTopic, type MemberStatus, type Placement } from "./model.ts";

export async function readMembers(placement: Placement, context: ResourceContext): Promise<Map<string, MemberStatus>> {
  return new Map((await context.store.parts<MemberStatus>(placement, MEMBER)).map((member) => [member.name, member]));
}

/** The rows of the members that have changed or gone. A new round is signalled to the member's targets as it is stored. */
export function memberParts(
  { uid }: Placement,
  members: readonly MemberStatus[],
  stored: ReadonlyMap<string, MemberStatus>,
): Part[] {
  const present = new Set(members.map(({ name }) => name));
  const changed = members.filter((member) => !sameJson(member, stored.get(member.name)));
  return [
    ...changed.map((member): Part => {
      const before = stored.get(member.name);
      const isNewRound = member.pin && member.round !== before?.round;
      return {
        kind: MEMBER,
        name: member.name,
        value: member,
        signal: isNewRound ? pinTopic(uid, member.name) : undefined,
      };
    }),
    ...[...stored.keys()].filter((name) => !present.has(name)).map((name) => ({ kind: MEMBER, name })),
  ];
}
