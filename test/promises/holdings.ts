// Reads a target's sightings in the terms of the requests and the vault versions that explain them.
import { writeKey, writesIn, type History, type Request, type Target } from "./history.ts";
import { mayBeReleased } from "./membership.ts";

/** A stretch in which a target held one thing. */
export interface Holding {
  atMs: number;
  /** Absent while it still does. */
  untilMs?: number;
  write: number;
  /** By key. 0 for a value that its vault secret never had. */
  serials: Record<string, number>;
  /** It has the key of one write and of no other, with the same value as `password`. */
  ofOneWrite: boolean;
  /** The object was absent before, or fleetsync removed it afterwards. */
  created: boolean;
  removed: boolean;
}

export function holdingsOf({ sightings, versions }: History, { name, sources }: Target): Holding[] {
  const seen = sightings.filter(({ target }) => target === name);
  return seen.flatMap(({ atMs, data, byAnotherTool }, index) => {
    if (!data || byAnotherTool) return [];
    const serials = Object.entries(sources).map(([key, source]) => [
      key,
      versions.find(({ secret, value }) => secret === source && value === data[key])?.serial ?? 0,
    ]);
    const next = seen[index + 1];
    const writes = writesIn(data);
    return {
      atMs,
      untilMs: next?.atMs,
      write: Math.max(0, ...writes),
      serials: Object.fromEntries(serials),
      ofOneWrite: writes.length === 1 && (!sources.password || data[writeKey(writes[0])] === data.password),
      created: !seen[index - 1]?.data,
      removed: next !== undefined && !next.data && !next.byAnotherTool,
    };
  });
}

export const describeHolding = ({ write, serials }: Pick<Holding, "write" | "serials">) =>
  [`write ${write}`, ...Object.entries(serials).map(([key, serial]) => `${key} v${serial}`)].join(", ");

/** A resource's requests that took effect, or may have, in their order. */
export const effectiveRequests = ({ requests }: History, resource: string) =>
  requests.filter((each) => each.resource === resource && each.outcome !== "refused");

/** The attempts to delete the resource that this PUT wrote. A later PUT makes another resource of the same name. */
export function deletesAfter(history: History, resource: string, write: number): Request[] {
  const requests = effectiveRequests(history, resource);
  const put = requests.findIndex((each) => each.write === write);
  const first = requests.findIndex(({ verb }, index) => index > put && verb === "delete");
  if (put < 0 || first < 0) return [];
  const end = requests.findIndex(({ verb }, index) => index > first && verb !== "delete");
  return requests.slice(first, end < 0 ? undefined : end);
}

/** Absence cannot be fenced, so a create may arrive after its resource has been deleted or has let go of the target. */
export const isLateCreate = (history: History, target: Target, { created, write, atMs }: Holding) =>
  created && (wasDeletedBy(history, target.resource, write, atMs) || mayBeReleased(history, target, atMs));

export const wasDeletedBy = (history: History, resource: string, write: number, atMs: number) =>
  deletesAfter(history, resource, write).some(({ sentMs }) => sentMs <= atMs);
