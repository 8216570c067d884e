import { createHash } from "node:crypto";
import { groupBy } from "../../../common/collections.ts";
import type { ErrorBody } from "../../../common/errors.ts";
import type { OwnedChange } from "../../../engine/index.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import { payloadOf, targetTypeOf } from "../payloads/index.ts";
import type { Target, TargetSpec } from "../payloads/payload.ts";
import type { HealthVerdict, MemberStatus, Placement } from "../records/model.ts";
import type { Variant } from "../spec/schema.ts";

const SEVERITY: readonly HealthVerdict["kind"][] = ["failed", "unreachable", "progressing", "healthy"];

export interface WantedTarget {
  id: string;
  spec: TargetSpec;
}

/** A placement's targets as they are stored. */
export class Targets {
  readonly #byId: Map<string, Target>;
  readonly #byMember: Map<string, Target[]>;

  static async read(placement: Placement, context: ResourceContext): Promise<Targets> {
    const type = targetTypeOf(payloadOf(placement.spec.properties));
    return new Targets(placement, await context.store.children<Target>(placement.id, type));
  }

  private constructor({ uid }: Placement, all: readonly Target[]) {
    // Those of an earlier placement with this id are on their way out, and matter only for the ids that they hold.
    this.#byId = new Map(all.map((target) => [target.name, target]));
    this.#byMember = groupBy(
      all.filter(({ spec }) => spec.placementUid === uid),
      ({ spec }) => spec.member,
    );
  }

  get all(): Target[] {
    return [...this.#byMember.values()].flat();
  }

  find({ id }: WantedTarget): Target | undefined {
    return this.#byId.get(id.slice(id.lastIndexOf("/") + 1));
  }

  /** The member's targets that are not among those wanted. */
  surplus(member: string, wanted: readonly WantedTarget[]): Target[] {
    const kept = new Set(wanted.map((each) => this.find(each)));
    return (this.#byMember.get(member) ?? []).filter((target) => !kept.has(target));
  }

  /** The worst that the wanted targets say of the member's present round. */
  verdictOn({ round }: MemberStatus, wanted: readonly WantedTarget[]): HealthVerdict {
    const verdicts = wanted.map((each): HealthVerdict => {
      const target = this.find(each);
      if (target?.deleting && target.problem) return verdictOnRemoval(target.problem, target.wakeAtMs === undefined);
      const verdict = target?.deleting ? undefined : target?.state?.verdict;
      return verdict?.round === round ? verdict : { kind: "progressing", waitingFor: "the delivery" };
    });
    const rank = (verdict: HealthVerdict): number =>
      SEVERITY.indexOf(verdict.kind) - ("message" in verdict && verdict.message ? 0.5 : 0);
    return verdicts.reduce((worst, verdict) => (rank(verdict) < rank(worst) ? verdict : worst), { kind: "healthy" });
  }
}

/** A target that is still being removed holds up the wanted one of the same name, and for the same reason. */
function verdictOnRemoval(error: ErrorBody, final: boolean): HealthVerdict {
  if (error.code === "ClusterUnreachable") return { kind: "unreachable", error, final };
  return final ? { kind: "failed", error } : { kind: "progressing", waitingFor: `another try after: ${error.message}` };
}

export function wantedTargets(
  placement: Pick<Placement, "id" | "uid">,
  { name: member, clusterId, labels }: Pick<MemberStatus, "name" | "clusterId" | "labels">,
  variant: Variant,
): WantedTarget[] {
  const payload = payloadOf(variant);
  return payload.sites(variant).map((site) => {
    const { namespace, targetName } = site;
    const digest = createHash("sha256")
      .update(JSON.stringify([clusterId.toLowerCase(), namespace, targetName]))
      .digest("hex");
    return {
      id: `${placement.id}/${payload.collection}/${member}.${namespace}.${digest.slice(0, 10)}`,
      spec: { placementId: placement.id, placementUid: placement.uid, member, clusterId, labels, ...site },
    };
  });
}

export function creation({ id, spec }: WantedTarget): OwnedChange {
  return { id, spec: { ...spec }, place: { lane: spec.clusterId, group: spec.namespace } };
}

/** The deletion policy is taken from `variant`, which may be newer than the one that the target was made with. Gives nothing for a delete that has begun. */
export function deletion(target: Target, variant: Variant | undefined, force = false): OwnedChange[] {
  if (target.deleting && (target.deleting.force || !force)) return [];
  const { scope } = target.spec.removal;
  const latest = variant && !target.deleting && payloadOf(variant).sites(variant)[0]?.removal;
  const removal = latest ? { ...latest, scope } : target.spec.removal;
  return [{ ...creation({ id: target.id, spec: { ...target.spec, removal } }), deleting: { force } }];
}
