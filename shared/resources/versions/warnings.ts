// What an answer about a version does not cover.
import { groupBy } from "../../common/collections.ts";
import type { LoggedVersion } from "../../delivery/secret/state/version-log.ts";
import type { SecretCensus } from "./census.ts";
import type { VersionReport } from "./schema.ts";

const WORKLOADS_NAMED = 5;

const STILL_NEWEST = {
  code: "StillNewest",
  message:
    "It is still the vault's newest version, so a retry or a new spec would deliver it again. Add a new version.",
};
const DELETED = {
  code: "WorkloadsNotChecked",
  message: "A Secret that held it was deleted. That restarts nothing, so a program there may still have the value.",
};

type MayRead = (resourceId: string) => boolean;

export function warningsAbout(
  secret: SecretCensus,
  logged: LoggedVersion,
  mayRead: MayRead,
): VersionReport["warnings"] {
  const { version, retiredAt, wasHeldAtDelete } = logged;
  return [
    ...(retiredAt && secret.newest.has(version) ? [STILL_NEWEST] : []),
    ...(retiredAt && wasHeldAtDelete ? [DELETED] : []),
    ...aboutUncovered(secret),
    ...aboutMissing(secret, mayRead),
  ];
}

function aboutUncovered({ workloads }: SecretCensus): VersionReport["warnings"] {
  const count = workloads.filter(({ found }) => found.length === 0).length;
  const targets = count === 1 ? "1 target" : `${count} targets`;
  const message = `For ${targets}, restart covers no workload, so a program there that read the old value may still have it.`;
  return count > 0 ? [{ code: "WorkloadsNotChecked", message }] : [];
}

/** A name need not match in every namespace, but one that matches in none of its resource's is most likely misspelt. */
function aboutMissing({ workloads }: SecretCensus, mayRead: MayRead): VersionReport["warnings"] {
  const nowhere = [...groupBy(workloads, ({ resourceId }) => resourceId)].flatMap(([resourceId, targets]) => {
    const found = new Set(targets.flatMap((target) => target.found));
    const labels = targets.flatMap(({ missing }) => missing.filter((label) => !found.has(label)));
    return labels.map((label) => (mayRead(resourceId) ? label : "a workload that you may not see"));
  });
  const names = [...new Set(nowhere)].slice(0, WORKLOADS_NAMED).join(", ");
  const message = `restart names ${names}, which could not be found. If that is a misspelling, the real one has not been restarted.`;
  return nowhere.length > 0 ? [{ code: "WorkloadNotFound", message }] : [];
}
