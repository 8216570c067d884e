// Gathers what is wrong under its causes, and makes an attention item of each.
import { groupBy } from "../../../common/collections.ts";
import { groupId, parseResourceId } from "../../../common/resource-id.ts";
import { SEVERITIES, type InventoryAttention } from "../items/schema.ts";
import { listed } from "./wording.ts";

const MAX_IDS = 100;
/** Beyond this many causes of one code, one more item stands for the rest, so that the list is short for any fleet. */
const ITEMS_PER_CODE = 10;

export interface Cause extends Pick<
  InventoryAttention,
  "severity" | "category" | "code" | "message" | "remedy" | "since" | "expiresOn"
> {
  /** Causes with the same category, code and subject are one. */
  subject: string;
  /** Takes the place of `remedy` when several clusters have this cause. */
  remedyForSeveral?: string;
  /** Of two accounts of one cause, the one that knows more is told. */
  knowsMore?: boolean;
}

/** What a cause affects. */
export interface Effect {
  resourceId?: string;
  clusterId?: string;
  /** It is a target or a delivery. */
  isTarget?: boolean;
  since?: string;
  /** It is a rollout that waits for the cause to be mended. `wayOn` is how to go on without that. */
  heldUp?: { name: string; wayOn?: string };
}

export interface Finding {
  item: InventoryAttention;
  /** The ids of the resource groups that it concerns, in lower case. Unlike the item's lists, they are complete. */
  groups: string[];
}

interface Tally {
  cause: Cause;
  targets: number;
  /** By id in lower case. */
  resources: Map<string, string>;
  clusters: Map<string, string>;
  heldUp: NonNullable<Effect["heldUp"]>[];
}

export class Causes {
  readonly #tallies = new Map<string, Tally>();

  add(cause: Cause, { resourceId, clusterId, isTarget, since, heldUp }: Effect): void {
    const key = `${cause.category} ${cause.code} ${cause.subject}`.toLowerCase();
    const tally = this.#tallies.get(key) ?? emptyTally(cause);
    this.#tallies.set(key, tally);
    tally.cause = merged(tally.cause, { ...cause, since: cause.since ?? since });
    if (isTarget) tally.targets++;
    if (resourceId) remember(tally.resources, resourceId);
    if (clusterId) remember(tally.clusters, clusterId);
    if (heldUp) tally.heldUp.push(heldUp);
  }

  /** The worst first, and of those the widest. */
  findings(): Finding[] {
    const byCode = groupBy(this.#tallies.values(), ({ cause }) => `${cause.severity} ${cause.category} ${cause.code}`);
    return [...byCode.values()]
      .flatMap((tallies) => withRestFolded(tallies.sort(byUrgency)))
      .sort(byUrgency)
      .map(findingOf);
  }
}

function emptyTally(cause: Cause): Tally {
  return { cause, targets: 0, resources: new Map(), clusters: new Map(), heldUp: [] };
}

function remember(ids: Map<string, string>, id: string): void {
  if (!ids.has(id.toLowerCase())) ids.set(id.toLowerCase(), id);
}

function rankOf({ severity }: Cause): number {
  return SEVERITIES.indexOf(severity);
}

function merged(first: Cause, next: Cause): Cause {
  const earlier = (a: string | undefined, b: string | undefined): string | undefined =>
    a === undefined || (b !== undefined && Date.parse(b) < Date.parse(a)) ? b : a;
  return {
    ...(next.knowsMore && !first.knowsMore ? next : first),
    severity: (rankOf(next) < rankOf(first) ? next : first).severity,
    since: earlier(first.since, next.since),
    expiresOn: earlier(first.expiresOn, next.expiresOn),
  };
}

function byUrgency(a: Tally, b: Tally): number {
  const sooner = (a.cause.expiresOn ?? "").localeCompare(b.cause.expiresOn ?? "");
  return rankOf(a.cause) - rankOf(b.cause) || sooner || b.targets - a.targets;
}

function withRestFolded(tallies: Tally[]): Tally[] {
  const [first, ...others] = tallies.slice(ITEMS_PER_CODE);
  if (!first || others.length === 0) return tallies;
  const rest = [first, ...others];
  const folded: Tally = {
    cause: {
      ...rest.map(({ cause }) => cause).reduce(merged),
      message: `There are ${rest.length} more of this kind, such as: ${first.cause.message}`,
      remedy: `${first.cause.remedy} To see them all: fleetsync status --full`,
    },
    targets: rest.reduce((sum, { targets }) => sum + targets, 0),
    resources: new Map(rest.flatMap(({ resources }) => [...resources])),
    clusters: new Map(rest.flatMap(({ clusters }) => [...clusters])),
    heldUp: [],
  };
  return [...tallies.slice(0, ITEMS_PER_CODE), folded];
}

function findingOf(tally: Tally): Finding {
  const { cause, targets, heldUp } = tally;
  const { severity, category, code, since, expiresOn } = cause;
  const [resourceIds, clusterIds] = [[...tally.resources.values()], [...tally.clusters.values()]];
  const liesInClusters = category === "cluster" || resourceIds.length === 0;
  const areSeveral = liesInClusters && clusterIds.length > 1;
  const message = [
    cause.message,
    areSeveral &&
      `${clusterIds.length} clusters have this: ${listed(clusterIds.map((id) => parseResourceId(id).name))}.`,
    heldUp.length > 0 && `It holds up the rollout of ${listed(heldUp.map(({ name }) => name))}.`,
  ];
  const remedy = [(areSeveral && cause.remedyForSeveral) || cause.remedy, heldUp.find(({ wayOn }) => wayOn)?.wayOn];
  // A cluster's team is told of the cluster's own trouble, and not of a tenant's that shows there.
  const concerned = liesInClusters ? [...resourceIds, ...clusterIds] : resourceIds;
  return {
    item: {
      kind: "attention",
      severity,
      category,
      code,
      message: message.filter(Boolean).join(" "),
      remedy: remedy.filter(Boolean).join(" "),
      since,
      expiresOn,
      count: targets || (liesInClusters ? clusterIds.length : resourceIds.length),
      resourceIds: resourceIds.slice(0, MAX_IDS),
      clusterIds: clusterIds.slice(0, MAX_IDS),
    },
    groups: [...new Set(concerned.map((id) => groupId(parseResourceId(id)).toLowerCase()))],
  };
}
