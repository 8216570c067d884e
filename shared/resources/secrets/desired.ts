import { createHash } from "node:crypto";
import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import { sameText } from "../../engine/resource-id.ts";
import type { VaultObject, VaultObjectType } from "../../providers/key-vault/types.ts";
import type { ResourceContext } from "../define.ts";
import { readSource } from "./history.ts";
import { renderValue } from "./render.ts";
import type { Source } from "./sources.ts";
import { describeObject } from "./values.ts";
import { permitRead, type VaultAccess } from "./vault-access.ts";

/** How to make a Secret's data from a vault. */
export interface Recipe {
  access: VaultAccess;
  secretType: string;
  mappings: readonly { key: string; source: Source }[];
  /** Changes with every change of what the recipe was made from. */
  specRevision: string;
}

/** Which version of which vault object a key holds. */
export interface Origin {
  key: string;
  type: VaultObjectType;
  name: string;
  version: string;
  /** The position in the object's history; omitted for the newest. */
  index?: number;
  expiresOn?: string;
  notBefore?: string;
}

export interface Desired {
  data: Map<string, Buffer>;
  origins: Origin[];
  failures: { key: string; error: FleetsyncError }[];
}

/** Reads what the vault holds now or, with `asDelivered`, exactly the versions that were delivered. */
export async function readDesired(
  recipe: Recipe,
  context: ResourceContext,
  delivered: readonly Origin[],
  { asDelivered = false } = {},
): Promise<Desired> {
  const { vaults } = context.ports;
  const readKey = async (key: string, source: Source): Promise<{ value: Buffer; origin: Origin }> => {
    const { type, name } = source.object;
    const read = await permitRead(recipe.access, source.object, context);
    const ofObject = delivered.filter((origin) => origin.type === type && sameText(origin.name, name));
    const pinned = asDelivered ? ofObject.find((origin) => origin.key === key)?.version : undefined;
    const history = ofObject.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map((origin) => origin.version);
    const fetched = await (pinned ? vaults.get(read, pinned) : readSource(vaults, read, source, history));
    if (delivered.some((origin) => origin.key === key) && !history.includes(fetched.version)) checkValidNow(fetched);
    const { version, expiresOn, notBefore } = fetched;
    return {
      value: renderValue(source, fetched, { key, secretType: recipe.secretType }),
      origin: { key, type, name, version, index: source.index || undefined, expiresOn, notBefore },
    };
  };
  const results = await Promise.all(
    recipe.mappings.map(({ key, source }) =>
      readKey(key, source).catch((error) => ({ key, error: asFleetsyncError(error) })),
    ),
  );
  const read = results.filter((result) => "origin" in result);
  return {
    data: new Map(read.map(({ origin, value }) => [origin.key, value])),
    origins: read.map(({ origin }) => origin),
    failures: results.filter((result) => "error" in result),
  };
}

/** Made from ids and versions only, so it says nothing about a value. */
export function revisionOf({ specRevision }: Recipe, origins: readonly Origin[]): string {
  const versions = origins.map(({ key, version }) => `${key}=${version}`).sort();
  return createHash("sha256")
    .update([specRevision, ...versions].join("\n"))
    .digest("base64url")
    .slice(0, 22);
}

/** Why a version should not be in use now, if there is a reason. It continues a sentence about the version. */
export function validityFault(
  { expiresOn, notBefore }: Pick<Origin, "expiresOn" | "notBefore">,
  nowMs: number,
): { code: string; text: string } | undefined {
  if (expiresOn && Date.parse(expiresOn) <= nowMs)
    return { code: "VaultObjectExpired", text: `expired on ${expiresOn}` };
  if (notBefore && Date.parse(notBefore) > nowMs) {
    return { code: "VaultObjectNotYetValid", text: `is not valid before ${notBefore}` };
  }
  return undefined;
}

/** The vault returns such versions like any other. */
function checkValidNow(fetched: VaultObject): void {
  const fault = validityFault(fetched, Date.now());
  if (!fault) return;
  const problem = `${describeObject(fetched)} ${fault.text}, so it does not replace the delivered one.`;
  throw new FleetsyncError(fault.code, { problem, remedy: "Add a version that is valid now, or change its dates." });
}

/** One error for all the keys that failed. A permanent cause leads, since retrying cannot then succeed. */
export function failureOf({ failures }: Desired): FleetsyncError | undefined {
  const errors = [...new Map(failures.map(({ error }) => [error.message, error])).values()];
  const lead = errors.find((error) => !error.transient) ?? errors[0];
  if (!lead || errors.length === 1) return lead;
  const others = errors.filter((error) => error !== lead);
  const shown = [lead, ...others.slice(0, 4)];
  const more = errors.length > shown.length ? ` ${errors.length - shown.length} more objects failed.` : "";
  const { code, transient, retryAfterMs } = lead;
  return new FleetsyncError(code, {
    problem: shown.map((error) => error.message).join(" ") + more,
    transient,
    retryAfterMs,
  });
}
