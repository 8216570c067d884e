/** Deleted resources never take their entry away, so the oldest entries make room. */
const MAX_ENTRIES = 50;

/**
 * One restart: the resource that asked for it, and which of its changes of data this is. It owes nothing to a value.
 * A workload's stamp lists the latest of each resource, so that two which restart it do not hide each other's.
 */
export interface RestartToken {
  ownerUid: string;
  serial: number;
}

// The form of a stamp is stored in users' clusters: `1b9d6bcd:3,7f3a02c1:12`, newest first.

function prefixOf({ ownerUid }: RestartToken): string {
  return `${ownerUid.slice(0, 8)}:`;
}

export function hasToken(stamp: string | undefined, token: RestartToken): boolean {
  return stamp?.split(",").includes(prefixOf(token) + token.serial) ?? false;
}

export function withToken(stamp: string | undefined, token: RestartToken): string {
  const others = stamp?.split(",").filter((entry) => entry && !entry.startsWith(prefixOf(token))) ?? [];
  return [prefixOf(token) + token.serial, ...others].slice(0, MAX_ENTRIES).join(",");
}
