// Delivered versions and clusters' credentials that have expired, or soon will.
import type { Cause } from "./causes.ts";
import { credentialRemedy } from "./fault-causes.ts";
import type { InventoryCluster, InventoryObject, InventoryTarget } from "../items/schema.ts";
import { isBehindVault } from "../items/objects.ts";

/** As far ahead as Key Vault's own warning, and the `NearExpiry` event. */
const NOTICE_MS = 30 * 86_400_000;

type Expiry = Pick<Cause, "severity" | "category" | "since" | "expiresOn"> & { hasPassed: boolean; when: string };

function expiryOf(expiresOn: string | undefined, nowMs: number): Expiry | undefined {
  if (expiresOn === undefined || Date.parse(expiresOn) - nowMs > NOTICE_MS) return undefined;
  const dated = { category: "expiry", expiresOn } as const;
  return Date.parse(expiresOn) <= nowMs
    ? { ...dated, severity: "error", since: expiresOn, hasPassed: true, when: `expired on ${expiresOn}` }
    : { ...dated, severity: "warning", hasPassed: false, when: `expires on ${expiresOn}` };
}

export function credentialExpiry({ id, name, credentialExpiresOn }: InventoryCluster, nowMs: number): Cause[] {
  const expiry = expiryOf(credentialExpiresOn, nowMs);
  if (!expiry) return [];
  const { hasPassed, when, ...dated } = expiry;
  const code = hasPassed ? "CredentialExpired" : "CredentialNearExpiry";
  const message = `The credential of the cluster '${name}' ${when}.`;
  return [{ ...dated, code, subject: id, message, ...credentialRemedy(id) }];
}

/** `obstacle` is what keeps the target from being current, if anything does. */
export function versionExpiries(
  { vault, objects }: InventoryTarget,
  obstacle: Cause | undefined,
  nowMs: number,
): Cause[] {
  return objects.flatMap((object) => {
    const expiry = expiryOf(object.expiresOn, nowMs);
    if (!expiry) return [];
    const { hasPassed, when, ...dated } = expiry;
    const name = vault ? `${vault}/${object.name}` : object.name;
    return {
      ...dated,
      code: hasPassed ? "DeliveredVersionExpired" : "NearExpiry",
      subject: `${name} ${object.version}`,
      message: `Version ${object.version} of '${name}' is in use, and ${when}.`,
      remedy: remedyFor(object, obstacle),
      knowsMore: isBehindVault(object),
    };
  });
}

function remedyFor(object: InventoryObject, obstacle: Cause | undefined): string {
  if (isBehindVault(object)) {
    const known = `The vault already has its successor, ${object.newestVersion}`;
    return obstacle
      ? `${known}, which is held up by ${obstacle.code}. ${obstacle.remedy}`
      : `${known}, which is on its way.`;
  }
  if (object.newestVersion) return "Add a new version to the vault.";
  return obstacle?.category === "rotation"
    ? `The vault's newest version cannot be had. ${obstacle.remedy}`
    : "The spec asks for this very version, so have it name one that lasts longer, or follow the newest.";
}
