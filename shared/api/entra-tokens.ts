import { decodeProtectedHeader, errors, jwtVerify, type JWTPayload } from "jose";
import { FleetsyncError } from "../common/errors.ts";
import type { Caller } from "../engine/index.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { TenantKeys, type Published } from "./entra-keys.ts";

export const PUBLIC_AUTHORITY = "https://login.microsoftonline.com";
const ALGORITHM = "RS256";
/** The first is a person's display name, the next two their sign-in name, and the last is an application's. */
const NAME_CLAIMS = ["name", "preferred_username", "upn", "app_displayname"];
const LONGEST_NAME = 100;
const GUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Checks the access tokens that one Entra tenant issues for this API. */
export class EntraTokens {
  readonly keys: TenantKeys;
  readonly #runtime: Runtime;
  readonly #audiences: string[];

  constructor(
    runtime: Runtime,
    { audience, tenant, authorityHost }: { audience: string; tenant: string; authorityHost?: string },
  ) {
    this.#runtime = runtime;
    this.keys = new TenantKeys(runtime, authorityHost ?? PUBLIC_AUTHORITY, tenant);
    // Version 1 tokens name an application by its URI, and version 2 tokens by its client id.
    const clientId = audience.replace(/^api:\/\//i, "").toLowerCase();
    this.#audiences = GUID.test(clientId) ? [audience, clientId, `api://${clientId}`] : [audience];
  }

  /** Who holds the token. Throws a 401 unless it is good, and a 503 when that cannot be told. */
  async verify(token: string): Promise<Omit<Caller, "may">> {
    if (algorithmOf(token) !== ALGORITHM) throw notAccepted(`it is not a JWT signed with ${ALGORITHM}`);
    const claims = await this.#claims(token).catch((error: unknown) => {
      throw error instanceof FleetsyncError ? error : notAccepted(reasonFor(error));
    });
    const { oid, scp } = claims;
    // Only a GUID, so that no token can stand for one of the service's own principals.
    if (typeof oid !== "string" || !GUID.test(oid)) throw notAccepted("it has no object id");
    return { id: oid.toLowerCase(), name: nameIn(claims), type: scp === undefined ? "Application" : "User" };
  }

  /** From the tenant's issuer, since the setting may be a domain. */
  async tenantId(): Promise<string> {
    return tenantOf((await this.keys.current()).issuer);
  }

  async #claims(token: string): Promise<JWTPayload> {
    const check = async ({ issuer, keys }: Published): Promise<JWTPayload> => {
      const expected = { issuer: issuersOf(issuer), audience: this.#audiences, requiredClaims: ["exp"] };
      const currentDate = new Date(this.#runtime.nowMs());
      return (await jwtVerify(token, keys, { ...expected, algorithms: [ALGORITHM], currentDate })).payload;
    };
    try {
      return await check(await this.keys.current());
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      return check(await this.keys.refresh());
    }
  }
}

/** People may choose their own name, so it loses the characters that could steer a terminal or reorder the text around it. */
function nameIn(claims: JWTPayload): string | undefined {
  const names = NAME_CLAIMS.map((claim) => claims[claim]).filter((value) => typeof value === "string");
  const name = names.map((each) => each.replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\s]+/gu, " ").trim()).find(Boolean);
  return name && [...name].slice(0, LONGEST_NAME).join("");
}

/** An application gets version 1 tokens, which have another issuer, unless its manifest asks for version 2. */
export function issuersOf(issuer: string): string[] {
  // The US government's cloud shares the public one's host.
  const host = new URL(issuer).hostname.endsWith(".cn") ? "sts.chinacloudapi.cn" : "sts.windows.net";
  return [issuer, `https://${host}/${tenantOf(issuer)}/`];
}

function tenantOf(issuer: string): string {
  return new URL(issuer).pathname.split("/")[1] ?? "";
}

function algorithmOf(token: string): string | undefined {
  try {
    return decodeProtectedHeader(token).alg;
  } catch {
    return undefined;
  }
}

/** Claims are judged only once the signature holds, so a forger learns nothing from these. */
function reasonFor(error: unknown): string {
  if (error instanceof errors.JWTExpired) return "it has expired";
  if (error instanceof errors.JWTClaimValidationFailed) return `its claim '${error.claim}' is missing or wrong`;
  return "the tenant did not sign it";
}

function notAccepted(reason: string): FleetsyncError {
  const problem = `The bearer token is not accepted: ${reason}.`;
  return new FleetsyncError("InvalidAuthenticationToken", { problem, status: 401 });
}
