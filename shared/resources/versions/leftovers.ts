// Keeps a note of each leftover, from its tombstone until nothing is left in it that anybody asks about.
import { sameJson } from "../../common/json.ts";
import { isReady } from "../../delivery/secret/status.ts";
import { LEFTOVER, whyLeftBehind } from "../../delivery/secret/versions/leftovers.ts";
import type { Note, NoteChange } from "../../engine/index.ts";
import { claimsOf, versionsHeldBy, type Claim, type Holder, type TargetAddress, type VersionId } from "./claims.ts";

/** Field names are stored ones. */
export interface Leftover {
  uid: string;
  address: TargetAddress;
  why: "retained" | "notRemoved";
  /** With `key` if it is known under which key of the Secret it is. */
  versions: (VersionId & { key?: string })[];
}

const MESSAGES = {
  retained: "It was left in the cluster on purpose when its delivery ended, and nothing looks after it.",
  notRemoved: "It could not be removed when its delivery was deleted, and may still be in the cluster.",
};

export function addressKey({ clusterId, namespace, name }: TargetAddress): string {
  return JSON.stringify([clusterId.toLowerCase(), namespace, name]);
}

/** The keys that a live target is known to have written, which ends a leftover's hold on them. */
export function keysDeliveredBy({ record: { state, problem, deleting } }: Holder): string[] {
  const { origins = [], otherKeys = [] } = (isReady(state) && !problem && !deleting && state?.delivered) || {};
  return [...origins.map(({ key }) => key), ...otherKeys];
}

export function leftoverOf(tombstone: Holder): Leftover | undefined {
  const { record, address } = tombstone;
  const why = whyLeftBehind(record);
  if (!why) return undefined;
  const origins = record.state?.delivered?.origins ?? [];
  const held = versionsHeldBy(tombstone).now.map((version, index) => ({ ...version, key: origins[index]?.key }));
  const claimed = claimsOf({ ...tombstone, wants: [] }).filter((claim) => claim.kind === "exact");
  const others = [...claimed, ...(record.state?.wanted ?? [])]
    .filter(({ version }) => !held.some((each) => each.version === version))
    .map(({ vault, name, version }) => ({ vault, name, version, key: held.find((each) => each.name === name)?.key }));
  return { uid: record.uid, address, why, versions: [...held, ...others] };
}

export function claimsOfLeftover({ uid, address, why, versions }: Leftover): Claim[] {
  const use = { id: uid, code: "LeftBehind", message: MESSAGES[why], ...address, dismissible: true } as const;
  return versions.map(({ vault, name, version }) => ({ kind: "exact", vault, name, version, use }));
}

export interface LeftoverFacts {
  /** By uid. A tombstone that has left nothing is there too, with no leftover. */
  tombstones: ReadonlyMap<string, Leftover | undefined>;
  notes: readonly Note<Leftover>[];
  /** By `addressKey`. */
  deliveredKeys: ReadonlyMap<string, readonly string[]>;
  isDismissed(version: VersionId, useId: string): boolean;
}

/** The leftovers as they are now, and what must be stored so that they outlast their tombstones. */
export function updateLeftovers(facts: LeftoverFacts): { leftovers: Leftover[]; changes: NoteChange[] } {
  const { tombstones, deliveredKeys } = facts;
  const notes = new Map(facts.notes.map((note) => [note.value.uid, note]));
  const leftovers: Leftover[] = [];
  const changes: NoteChange[] = [];
  for (const uid of new Set([...tombstones.keys(), ...notes.keys()])) {
    const read = notes.get(uid);
    const hasBeenRemoved = tombstones.has(uid) && !tombstones.get(uid);
    const known = hasBeenRemoved ? undefined : (read?.value ?? tombstones.get(uid));
    const overwritten = (known && deliveredKeys.get(addressKey(known.address))) ?? [];
    const versions = known?.versions.filter(
      (each) => !overwritten.includes(each.key ?? "") && !facts.isDismissed(each, uid),
    );
    // While the tombstone is there, even an empty note must stay, or the next review would make it anew.
    const value =
      known && versions && (versions.length > 0 || tombstones.has(uid)) ? { ...known, versions } : undefined;
    if (value) leftovers.push(value);
    if (!sameJson(value, read?.value)) changes.push({ kind: LEFTOVER, name: uid, read, value });
  }
  return { leftovers, changes };
}
