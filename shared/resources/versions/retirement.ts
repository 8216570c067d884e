// Decides which versions of one vault secret are retired, and so safe to revoke. It has no effects.
import { groupBy } from "../../common/collections.ts";
import { sameJson } from "../../common/json.ts";
import { logName, VERSIONS, type LoggedVersion, type VersionLog } from "../../delivery/secret/state/version-log.ts";
import type { NoteChange } from "../../engine/index.ts";
import type { SecretCensus } from "./census.ts";
import type { Claim } from "./claims.ts";
import type { Use } from "./schema.ts";
import { warningsAbout } from "./warnings.ts";

/** For each secret. An older one is forgotten, and then counts as never delivered. */
const KEPT_RETIRED_VERSIONS = 500;

export interface JudgedVersion extends LoggedVersion {
  /** One for each target, leftover or placement. There is none exactly when `retiredAt` is set. */
  uses: Use[];
}

export interface Judgement {
  /** Oldest first, as far as that is known. */
  versions: JudgedVersion[];
  /** What must be stored before anybody is told that a version is retired. */
  changes: NoteChange[];
}

/** `dismissing` names uses of one version that are dismissed from now on. */
export function judgeVersions(
  secret: SecretCensus,
  now: string,
  dismissing?: { version: string; uses: readonly string[] },
): Judgement {
  const { vault, name, log, delivered, claims } = secret;
  const logged = new Map(log?.value.versions.map((each) => [each.version, each]));
  const exact = groupBy(claims, (claim) => (claim.kind === "exact" ? claim.version : undefined));
  const pinned = claims.flatMap((claim) => (claim.kind === "exact" ? claim.version : []));
  const released = [...delivered].flatMap(([version, { isReleased }]) => (isReleased ? version : []));
  const known = [...new Set([...logged.keys(), ...released, ...delivered.keys(), ...pinned])];
  const digestOf = (version: string): string | undefined =>
    logged.get(version)?.valueDigest ?? delivered.get(version)?.valueDigest;
  const byValue = groupBy(known.filter(digestOf), digestOf);
  // What is revoked is the password, and not the version, so one that was stored again is in use again.
  const claimsOnSameValue = (version: string): Claim[] =>
    (byValue.get(digestOf(version)) ?? []).flatMap((other) =>
      (other === version ? [] : (exact.get(other) ?? [])).map((claim) => ({
        ...claim,
        use: { ...claim.use, message: `Version ${other} has the same value. ${claim.use.message}` },
      })),
    );

  const versions = known.map((version): JudgedVersion => {
    const before = logged.get(version);
    const certain = [...(exact.get(version) ?? []), ...claimsOnSameValue(version)];
    const doubtful = (exact.get(undefined) ?? []).filter((claim) => coversInDoubt(claim, version, before));
    const claimed = distinctUses([...certain, ...doubtful]);
    const asked = [...(before?.dismissed ?? []), ...(dismissing?.version === version ? dismissing.uses : [])];
    // A target that can be seen again speaks for itself, and a dismissal that has lapsed does not come back.
    const dismissed = new Set(asked.filter((id) => claimed.some((use) => use.id === id && use.dismissible)));
    const uses = claimed.filter(({ id }) => !dismissed.has(id));
    return {
      version,
      valueDigest: digestOf(version),
      wasHeldAtDelete: before?.wasHeldAtDelete ?? delivered.get(version)?.wasHeldAtDelete,
      deliveredBy: before?.deliveredBy ?? delivered.get(version)?.deliveredBy ?? claimed[0]?.resourceId ?? "",
      retiredAt: uses.length === 0 ? (before?.retiredAt ?? now) : undefined,
      dismissed: dismissed.size > 0 ? [...dismissed] : undefined,
      uses,
    };
  });

  const isToLog = ({ version, dismissed }: JudgedVersion): boolean =>
    logged.has(version) || !!delivered.get(version)?.isReleased || !!dismissed;
  const forgotten = new Set(versions.filter(({ retiredAt }) => retiredAt).slice(0, -KEPT_RETIRED_VERSIONS));
  const kept = versions.filter((each) => isToLog(each) && !forgotten.has(each));
  const value: VersionLog = { vault, name, versions: kept.map(({ uses, ...rest }) => rest) };
  if (sameJson(value.versions, log?.value.versions ?? [])) return { versions, changes: [] };
  const events = kept
    .filter(({ version, retiredAt }) => retiredAt && !logged.get(version)?.retiredAt)
    .map((each) => ({
      type: "FleetSync.Secret.VersionRetired",
      subject: each.deliveredBy,
      data: {
        vault,
        name,
        version: each.version,
        warnings: warningsAbout(secret, each, (id) => id === each.deliveredBy),
      },
    }));
  return { versions, changes: [{ kind: VERSIONS, name: logName(secret), read: log, value, events }] };
}

function coversInDoubt(claim: Claim, version: string, logged: LoggedVersion | undefined): boolean {
  if (claim.kind !== "possible") return true;
  return !claim.past.includes(version) && !logged?.retiredAt;
}

/** The first reason that each has. */
function distinctUses(claims: readonly Claim[]): Use[] {
  const uses = new Map<string, Use>();
  for (const { use } of claims) if (!uses.has(use.id)) uses.set(use.id, use);
  return [...uses.values()];
}
