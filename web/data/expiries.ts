import type { Fleet } from "./fleet.ts";
import { DAY_MS } from "./format.ts";

export interface Expiry {
  key: string;
  name: string;
  /** None for a cluster's credential. */
  vault?: string;
  version?: string;
  expiresOn: string;
  clusters: Set<string>;
}

/** As far ahead as the service's own warning. */
export const SOON_DAYS = 30;

/** Every delivered version and cluster credential that has an end, the first to end first. */
export function expiriesOf({ clusters, targets }: Fleet): Expiry[] {
  const found = new Map<string, Expiry>();
  for (const { id, name, credentialExpiresOn: expiresOn } of clusters) {
    if (expiresOn) found.set(id, { key: id, name, expiresOn, clusters: new Set([name]) });
  }
  for (const { vault = "", objects, clusterName } of targets) {
    for (const { name, version, expiresOn } of objects) {
      if (!expiresOn) continue;
      const key = `${vault}/${name}/${version}`.toLowerCase();
      const expiry = found.get(key) ?? { key, name, vault, version, expiresOn, clusters: new Set<string>() };
      expiry.clusters.add(clusterName);
      found.set(key, expiry);
    }
  }
  return [...found.values()].sort((a, b) => Date.parse(a.expiresOn) - Date.parse(b.expiresOn));
}

export function daysLeft(expiresOn: string): number {
  return (Date.parse(expiresOn) - Date.now()) / DAY_MS;
}
