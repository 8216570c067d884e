import type { ErrorCode } from "../../../common/error-codes.ts";
import { asFleetsyncError, type ErrorBody } from "../../../common/errors.ts";
import { Memo } from "../../../common/memo.ts";
import { parseResourceId } from "../../../common/resource-id.ts";
import { hostKind } from "../../../clusters/hosts.ts";
import type { FleetMember } from "../../fleets/members.ts";
import { payloadOf } from "../payloads/index.ts";
import type { PlacementProperties, Variant } from "../spec/schema.ts";
import { selects, variantFor, type Labels } from "../spec/variants.ts";

/** A member that a placement's selector matches. */
export interface SelectedMember {
  name: string;
  clusterId: string;
  group?: string;
  labels: Labels;
  /** False for a Flux configuration and a Nomad cluster, and for a job and a Kubernetes one. */
  suits: boolean;
}

/** `heldSpec` gives the spec that a member is pinned to. A new selector lets go of it only when its stage comes. */
export function selectMembers(
  properties: PlacementProperties,
  fleet: readonly FleetMember[],
  heldSpec: (member: string) => PlacementProperties | undefined = () => undefined,
): SelectedMember[] {
  const { platforms } = payloadOf(properties);
  return fleet.flatMap(
    ({
      name,
      spec: {
        properties: { clusterResourceId, group, labels = {} },
      },
    }) => {
      if (![properties, heldSpec(name)].some((spec) => spec && selects(spec.selector, labels))) return [];
      const clusterId = parseResourceId(clusterResourceId).id;
      return [{ name, clusterId, group, labels, suits: platforms.includes(hostKind(clusterId).platform) }];
    },
  );
}

export function isStaged({ updateStrategyId, approvalBefore = [] }: PlacementProperties): boolean {
  return updateStrategyId !== undefined || approvalBefore.length > 0;
}

const checked = new Memo<Variant, string, void>();

/** What a member gets of a spec, or why it can get nothing: a PUT cannot check the members that join after it. */
export function resolveFor(
  properties: PlacementProperties,
  { labels, clusterId }: Pick<SelectedMember, "labels" | "clusterId">,
): { variant: Variant; error?: undefined } | { variant?: undefined; error: ErrorBody & { code: ErrorCode } } {
  try {
    const variant = variantFor(properties, labels);
    const { platform } = hostKind(clusterId);
    checked.get(variant, platform, () =>
      payloadOf(variant).check(variant, { clusterId, staged: isStaged(properties) }),
    );
    return { variant };
  } catch (thrown) {
    const error = asFleetsyncError(thrown);
    return { error: { ...error.toBody(), code: error.code } };
  }
}
