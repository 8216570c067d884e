// `objectVersionHistory`: finds the Nth newest enabled version of a vault object.

import { FleetsyncError, hasCode } from "../../../common/errors.ts";
import { sameText } from "../../../common/resource-id.ts";
import type { EnabledVersion, VaultObject, VaultRead, VaultReader } from "../../../providers/key-vault/api.ts";
import type { Source } from "../shape/sources.ts";

/**
 * Newest first. Creation times are whole seconds, so a tie goes to `newest`, and then to the order in which the
 * versions were last delivered, which keeps the result from changing between passes.
 */
function orderVersions(
  versions: readonly EnabledVersion[],
  newest: string | undefined,
  delivered: readonly string[],
): string[] {
  const rank = (version: string): number =>
    delivered.includes(version) ? delivered.indexOf(version) : delivered.length;
  const older = versions
    .filter(({ version }) => version !== newest)
    .sort(
      (a, b) => b.createdMs - a.createdMs || rank(a.version) - rank(b.version) || a.version.localeCompare(b.version),
    );
  return [...(newest ? [newest] : []), ...older.map(({ version }) => version)];
}

/** Reads the version that a source stands for. `delivered` has this object's delivered versions, newest first. */
export async function readSource(
  vaults: VaultReader,
  read: VaultRead,
  { object, index }: Source,
  delivered: readonly string[],
): Promise<VaultObject> {
  if (object.history <= 1) return vaults.get(read, object.version);
  // A history has only enabled versions, so a disabled newest version is skipped and is no error.
  const newest = await vaults.get(read).catch((error: unknown) => {
    if (!hasCode(error, "VaultObjectDisabled")) throw error;
  });
  if (newest && index === 0 && !object.version) return newest;
  const ordered = orderVersions(await vaults.enabledVersions(read), newest?.version, delivered);
  const start = object.version ? ordered.findIndex((version) => sameText(version, object.version)) : 0;
  const version = start < 0 ? undefined : ordered[start + index];
  if (version) return version === newest?.version ? newest : vaults.get(read, version);
  const pinned = object.version ? ` from version ${object.version} back` : "";
  throw new FleetsyncError("VaultHistoryTooShort", {
    problem: `'${object.name}' in the vault '${read.vault}' has fewer than ${index + 1} enabled versions${pinned}.`,
    remedy: "Map fewer versions, or set partialSync.",
  });
}
