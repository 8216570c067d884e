// What is kept of a vault secret's versions once a target has let go of them. It is written by `resources/versions`.
import type { ResourceContext } from "../../../framework/define.ts";

/** The kind of these notes, and the name of the review that keeps them. */
export const VERSIONS = "versions";

export interface VaultObjectName {
  vault: string;
  name: string;
}

/** Field names are stored ones. */
export interface VersionLog extends VaultObjectName {
  /** Oldest first. */
  versions: LoggedVersion[];
}

export interface LoggedVersion {
  version: string;
  valueDigest?: string;
  /** The delivery of a target that held it was deleted, which restarts no workload. */
  wasHeldAtDelete?: true;
  /** A sync or a placement that has delivered it. */
  deliveredBy: string;
  /** Absent while something uses it. */
  retiredAt?: string;
  /** The ids of the uses that an Owner has dismissed. */
  dismissed?: string[];
}

export function logName({ vault, name }: VaultObjectName): string {
  return `${vault}/${name}`.toLowerCase();
}

/** When the version was declared safe to revoke, if it still is. */
export async function retiredAt(
  object: VaultObjectName & { version: string },
  context: ResourceContext,
): Promise<string | undefined> {
  const log = await context.store.note<VersionLog>(VERSIONS, logName(object));
  return log?.versions.find(({ version }) => version === object.version)?.retiredAt;
}
