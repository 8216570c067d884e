// "Safe to revoke", as the service judges it.
import type { Use, VersionReport } from "../../shared/resources/versions/schema.ts";
import type { Api } from "./api.ts";

export function readVersions(api: Api, vault: string, object: string): Promise<VersionReport[]> {
  return api.list(`/inventory/versions?${new URLSearchParams({ vault, object })}`);
}

export function dismiss(api: Api, { vault, name, version }: VersionReport, uses: readonly Use[]): Promise<unknown> {
  return api.call("/inventory/versions/dismiss", { vault, object: name, version, uses: uses.map(({ id }) => id) });
}
