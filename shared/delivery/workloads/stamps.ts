// A workload is restarted by changing a stamp in its pod template or its job's Meta, as `kubectl rollout restart` does.
// The stamp holds tokens, not a time, so that repeating a restart changes nothing.

/** Deleted resources never take their entry away, so the oldest entries make room. */
const MAX_ENTRIES = 50;

/**
 * Identifies one restart: the resource that asked for it, and the count of its data's changes. It is not derived from a
 * secret value. A stamp keeps the latest token of each resource, so that two which restart one workload do not erase
 * each other's.
 */
export interface RestartToken {
  ownerUid: string;
  serial: number;
}

// The form of a stamp is stored in users' clusters: `1b9d6bcd:3,7f3a02c1:12`, newest first.

function prefixOf({ ownerUid }: RestartToken): string {
  return `${ownerUid.slice(0, 8)}:`;
}

/** The serial of the resource's last restart of the workload, or 0. Anyone may have edited the stamp. */
export function serialIn(stamp: string | undefined, ownerUid: string): number {
  const prefix = prefixOf({ ownerUid, serial: 0 });
  const serial =
    stamp
      ?.split(",")
      .find((entry) => entry.startsWith(prefix))
      ?.slice(prefix.length) ?? "";
  return /^\d{1,12}$/.test(serial) ? Number(serial) : 0;
}

export function hasToken(stamp: string | undefined, token: RestartToken): boolean {
  return stamp?.split(",").includes(prefixOf(token) + token.serial) ?? false;
}

export function withToken(stamp: string | undefined, token: RestartToken): string {
  const others = stamp?.split(",").filter((entry) => entry && !entry.startsWith(prefixOf(token))) ?? [];
  return [prefixOf(token) + token.serial, ...others].slice(0, MAX_ENTRIES).join(",");
}
