// A record's write-only fields and generated secrets are stored encrypted ("sealed"), apart from its spec.

import { setPath, type JsonObject } from "../../common/json.ts";
import type { Resource } from "../contract/resource.ts";
import type { Sealer } from "./sealer.ts";

/** What a record holds sealed. */
export interface Secrets {
  /** Write-only fields, by path. */
  fields: JsonObject;
  generated: Record<string, string>;
}

type Sealed = Pick<Resource, "uid"> & { sealed?: string };

export async function openSecrets(sealer: Sealer, record: Sealed | undefined): Promise<Secrets> {
  if (!record?.sealed) return { fields: {}, generated: {} };
  return JSON.parse(await sealer.open(record.sealed, record.uid)) as Secrets;
}

export async function sealSecrets(sealer: Sealer, uid: string, secrets: Secrets): Promise<string | undefined> {
  const empty = Object.keys({ ...secrets.fields, ...secrets.generated }).length === 0;
  return empty ? undefined : sealer.seal(JSON.stringify(secrets), uid);
}

export function withFields<Spec>(spec: Spec, fields: JsonObject): Spec {
  const whole = structuredClone(spec);
  for (const [path, value] of Object.entries(fields)) setPath(whole as JsonObject, path, value);
  return whole;
}

export async function unsealSpec<Spec>(
  sealer: Sealer,
  resource: Resource<Spec>,
): Promise<{ spec: Spec; generated: Record<string, string> }> {
  const { fields, generated } = await openSecrets(sealer, resource);
  return { spec: withFields(resource.spec, fields), generated };
}
