// A sync stores nothing when a rotation's pass begins, so its record cannot show that it has just written a newer version.
// That such a pass is due shows only in what others know of the same secret.
import { logName } from "../../delivery/secret/state/version-log.ts";
import type { VaultVersion } from "../placements/records/model.ts";
import { doubtsWhileDelivering, type Claim, type Holder } from "./claims.ts";

interface Followed {
  secret: string;
  version: string;
  /** When the sync first delivered it. */
  since: string;
}

export class LaggingSyncs {
  readonly #syncs: { followed: Followed[]; doubts: Claim[] }[] = [];
  readonly #rotatedAway = new Set<string>();
  /** These two are by secret. */
  readonly #newestOfPlacements = new Map<string, string>();
  readonly #lastOfDeleted = new Map<string, Followed>();

  noteNewest(versions: readonly VaultVersion[]): void {
    for (const each of versions) this.#newestOfPlacements.set(logName(each), each.version);
  }

  noteHolder(holder: Holder): void {
    const { id, state, problem, goneAtMs } = holder.record;
    if (id !== holder.address.resourceId) return;
    for (const { version, isRotation } of state?.delivered?.replaced ?? [])
      if (isRotation) this.#rotatedAway.add(version);
    if (goneAtMs === undefined) {
      // One that fails is in doubt anyway.
      if (!problem) this.#syncs.push({ followed: followedBy(holder), doubts: doubtsWhileDelivering(holder) });
      return;
    }
    for (const each of followedBy(holder)) {
      if (each.since > (this.#lastOfDeleted.get(each.secret)?.since ?? "")) this.#lastOfDeleted.set(each.secret, each);
    }
  }

  /** Once everything has been noted. */
  doubts(): Claim[] {
    const isBehind = ({ secret, version, since }: Followed): boolean => {
      const deleted = this.#lastOfDeleted.get(secret);
      const isOlderThanDeleted = !!deleted && deleted.version !== version && deleted.since > since;
      return (
        this.#rotatedAway.has(version) ||
        isOlderThanDeleted ||
        (this.#newestOfPlacements.get(secret) ?? version) !== version
      );
    };
    return this.#syncs.flatMap(({ followed, doubts }) => (followed.some(isBehind) ? doubts : []));
  }
}

/** The versions that it holds because they were the newest, and not because its class names them or asks for history. */
function followedBy({ record: { state }, wants, ...holder }: Holder): Followed[] {
  const { origins = [], versionTimes, vault = holder.vault ?? "" } = state?.delivered ?? {};
  return origins
    .filter(({ index, version }) => !index && !wants.some((each) => each.version === version))
    .map(({ name, version }) => ({
      secret: logName({ vault, name }),
      version,
      since: versionTimes?.[version] ?? state?.deliveredAt ?? "",
    }));
}
