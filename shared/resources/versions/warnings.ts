// What an answer about a version does not cover.
import type { LoggedVersion } from "../../delivery/secret/versions/log.ts";
import type { SecretCensus } from "./census.ts";
import type { VersionReport } from "./schema.ts";

const WORKLOADS_NAMED = 5;

const STILL_NEWEST = {
  code: "StillNewest",
  message:
    "It is still the vault's newest version, so a retry or a new spec would deliver it again. Add a new version.",
};

type MayRead = (resourceId: string) => boolean;

export function warningsAbout(
  secret: SecretCensus,
  { version, retiredAt }: Pick<LoggedVersion, "version" | "retiredAt">,
  mayRead: MayRead,
): VersionReport["warnings"] {
  return [...(retiredAt && secret.newest.has(version) ? [STILL_NEWEST] : []), ...aboutUnchecked(secret, mayRead)];
}

function aboutUnchecked({ unchecked }: SecretCensus, mayRead: MayRead): VersionReport["warnings"] {
  if (unchecked.length === 0) return [];
  const visible = unchecked.filter(({ resourceId }) => mayRead(resourceId));
  const missing = [...new Set(visible.flatMap((each) => each.missing))].slice(0, WORKLOADS_NAMED);
  const targets = unchecked.length === 1 ? "1 target" : `${unchecked.length} targets`;
  const notFound = missing.length > 0 ? ` It names ${missing.join(", ")}, which could not be found.` : "";
  const message = `For ${targets}, restart covers no workload, so a program there that read the old value may still have it.${notFound}`;
  return [{ code: "WorkloadsNotChecked", message }];
}
