import { createHash } from "node:crypto";
import { z } from "zod";
import type { WireReply, WireRequest } from "./server.ts";
import type { ObjectKind, VaultStore, Version, VersionProperties } from "./vault-store.ts";

/** What a path names: a collection, an object's versions, or one version (the latest if none is given). */
export interface Address {
  kind: ObjectKind;
  name?: string;
  version?: string;
  isList: boolean;
}

const PAGE_SIZE = 25;
const MAX_VALUE_BYTES = 25 * 1024;
const NOT_FOUND = { secret: "SecretNotFound", certificate: "CertificateNotFound", key: "KeyNotFound" };

const UnixTime = z.number().transform((seconds) => new Date(seconds * 1000));
const SecretBody = z.object({
  value: z.string().optional(),
  contentType: z.string().nullish(),
  tags: z.record(z.string(), z.string()).nullish(),
  attributes: z.object({ enabled: z.boolean().nullish(), exp: UnixTime.nullish(), nbf: UnixTime.nullish() }).nullish(),
});

export const unixTime = (date: Date | undefined): number | undefined => date && Math.floor(date.getTime() / 1000);

export function vaultError(status: number, code: string, message: string, innerCode?: string): WireReply {
  return { status, body: { error: { code, message, innererror: innerCode && { code: innerCode } } } };
}

export function parseAddress(path: string): Address | undefined {
  const [, kind, name, last] = /^\/(secret|certificate|key)s(?:\/([^/]+))?(?:\/([^/]+))?\/?$/.exec(path) ?? [];
  if (!kind) return undefined;
  const isList = !name || last === "versions";
  return { kind: kind as ObjectKind, name, version: isList ? undefined : last, isList };
}

/** Everything but the content. A listing of objects gives ids with no version. */
function describe(origin: string, kind: ObjectKind, stored: Version, withVersion = true): Record<string, unknown> {
  const id = `${origin}/${kind}s/${stored.name}${withVersion ? `/${stored.version}` : ""}`;
  const created = unixTime(stored.createdOn);
  const [exp, nbf] = [unixTime(stored.expiresOn), unixTime(stored.notBefore)];
  const attributes = { enabled: stored.enabled ?? true, created, updated: created, exp, nbf };
  const common = { attributes, tags: stored.tags };
  const managed = stored.certificate && true;
  if (kind === "secret") return { id, ...common, contentType: stored.contentType, managed };
  if (kind === "key") return { kid: id, ...common, managed };
  return {
    id,
    ...common,
    x5t: stored.certificate && createHash("sha1").update(stored.certificate.raw).digest("base64url"),
  };
}

function bundle(origin: string, kind: ObjectKind, stored: Version): object {
  const described = describe(origin, kind, stored);
  const idIn = (collection: string): string => `${origin}/${collection}/${stored.name}/${stored.version}`;
  if (kind === "secret") return { ...described, value: stored.secret, kid: stored.certificate && idIn("keys") };
  if (kind === "certificate") {
    return { ...described, cer: stored.certificate?.raw.toString("base64"), kid: idIn("keys"), sid: idIn("secrets") };
  }
  const { kid, ...rest } = described;
  return { ...rest, key: { kid, ...stored.key } };
}

function list(store: VaultStore, url: URL, { kind, name }: Address): WireReply {
  // Ordered by the random version ids, because Key Vault promises no order.
  const all = (name ? store.versionsOf(kind, name) : store.latestOfEach(kind)).toSorted((left, right) =>
    left.version.localeCompare(right.version),
  );
  const start = Number(url.searchParams.get("$skiptoken"));
  const end = start + Math.min(Number(url.searchParams.get("maxresults")) || PAGE_SIZE, PAGE_SIZE);
  const next = new URL(url);
  next.searchParams.set("$skiptoken", String(end));
  const value = all.slice(start, end).map((stored) => describe(url.origin, kind, stored, Boolean(name)));
  return { status: 200, body: { value, nextLink: end < all.length ? next.href : null } };
}

function parseBody(body: string): { value?: string; properties: VersionProperties } | undefined {
  try {
    const { value, contentType, tags, attributes } = SecretBody.parse(JSON.parse(body));
    const all = {
      contentType,
      tags,
      enabled: attributes?.enabled,
      expiresOn: attributes?.exp,
      notBefore: attributes?.nbf,
    };
    const given = Object.entries(all).filter(([, each]) => each !== undefined && each !== null);
    return { value, properties: Object.fromEntries(given) };
  } catch {
    return undefined;
  }
}

function putSecret(store: VaultStore, { url, body }: WireRequest, name: string): WireReply {
  const parsed = parseBody(body);
  if (parsed?.value === undefined || Buffer.byteLength(parsed.value) > MAX_VALUE_BYTES) {
    return vaultError(400, "BadParameter", 'The body must be JSON such as {"value": "..."}, with at most 25 KB.');
  }
  const stored = store.find("secret", name, store.setSecret(name, parsed.value, parsed.properties).version);
  return { status: 200, body: stored && bundle(url.origin, "secret", stored) };
}

function changeSecret(store: VaultStore, { method, url, body }: WireRequest, stored: Version): WireReply {
  if (method === "DELETE") {
    store.deleteSecret(stored.name);
  } else {
    const parsed = parseBody(body);
    if (!parsed) return vaultError(400, "BadParameter", "The body must be JSON with attributes, tags or contentType.");
    store.updateVersion(stored.name, stored.version, parsed.properties);
  }
  return { status: 200, body: describe(url.origin, "secret", stored) };
}

/** Answers a request that has already been let in. */
export function answer(store: VaultStore, request: WireRequest, address: Address): WireReply {
  const { method, url } = request;
  const { kind, name = "", version, isList } = address;
  const methods = kind === "secret" && !isList ? ["GET", "PATCH", ...(version ? [] : ["PUT", "DELETE"])] : ["GET"];
  if (!methods.includes(method)) return vaultError(405, "MethodNotAllowed", `The stand-in has no ${method} here.`);
  if (isList) return list(store, url, address);
  if (!/^[0-9A-Za-z-]{1,127}$/.test(name)) return vaultError(400, "BadParameter", `'${name}' is not a valid name.`);
  if (method === "PUT") return putSecret(store, request, name);

  const stored = store.find(kind, name, version);
  if (!stored) return vaultError(404, NOT_FOUND[kind], `This vault has no ${kind} '${name}' at that version.`);
  if (method !== "GET") return changeSecret(store, request, stored);
  // Dates are not checked: Key Vault also returns what has expired or is not yet valid.
  if (stored.enabled === false && kind !== "certificate") {
    const innerCode = kind === "secret" ? "SecretDisabled" : "KeyDisabled";
    return vaultError(403, "Forbidden", `Operation get is not allowed on a disabled ${kind}.`, innerCode);
  }
  return { status: 200, body: bundle(url.origin, kind, stored) };
}
