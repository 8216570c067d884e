// "Safe to revoke", as the service judges it.
import type { Use, VersionReport } from "../../shared/resources/versions/schema.ts";
import { placementPath, Refusal, type Api } from "./api.ts";

export function readVersions(api: Api, vault: string, object: string): Promise<VersionReport[]> {
  return api.list(`/inventory/versions?${new URLSearchParams({ vault, object })}`);
}

export function dismiss(api: Api, { vault, name, version }: VersionReport, uses: readonly Use[]): Promise<unknown> {
  return api.call("/inventory/versions/dismiss", { vault, object: name, version, uses: uses.map(({ id }) => id) });
}

/**
 * No route tells a caller their role. But only an Owner may assign one, and a dry run of that changes nothing. `near` is
 * any resource, for its subscription.
 */
export async function isOwner(api: Api, near: string): Promise<boolean> {
  const assignment = `${near.split("/", 3).join("/")}/providers/FleetSync.Authorization/roleAssignments/dry-run`;
  const properties = { principalId: "00000000-0000-0000-0000-000000000000", role: "Reader" };
  try {
    await api.call(placementPath(assignment, "/whatIf"), { properties, checkOnly: true });
    return true;
  } catch (error) {
    // On any other failure the button is offered, and the dismissal itself is still checked.
    return !(error instanceof Refusal && error.status === 403);
  }
}
