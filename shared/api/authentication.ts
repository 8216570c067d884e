import { createHash, timingSafeEqual } from "node:crypto";
import { FleetsyncError } from "../common/errors.ts";
import type { Caller } from "../engine/index.ts";

/** A caller whose roles have been looked up. */
export interface Principal extends Caller {
  /** The id of each subscription, group or resource on which it has a role. */
  scopes: readonly string[];
}

/** Resolves to nothing for a token that is not of its kind, so that the next authenticator may try. */
export type Authenticator = (token: string) => Promise<Principal | undefined>;

/** `FLEETSYNC_TOKEN`, which has the Owner role. */
export function staticToken(expected: string): Authenticator {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const owner: Principal = { id: "token", type: "Key", scopes: ["/"], may: () => true };
  return async (token) => (timingSafeEqual(digest(token), digest(expected)) ? owner : undefined);
}

export async function authenticate(request: Request, authenticators: readonly Authenticator[]): Promise<Principal> {
  const token = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  if (!token) {
    const problem = "The request has no Authorization header with a bearer token.";
    throw new FleetsyncError("AuthenticationFailed", { problem, status: 401 });
  }
  for (const authenticator of authenticators) {
    const caller = await authenticator(token);
    if (caller) return caller;
  }
  throw new FleetsyncError("InvalidAuthenticationToken", { problem: "The bearer token is not accepted.", status: 401 });
}

/** Anyone in the tenant may be able to get a token, so a token alone opens nothing, not even an empty list. */
export function requireSomeRole({ id, scopes }: Principal): void {
  if (scopes.length > 0) return;
  throw new FleetsyncError("AuthorizationFailed", {
    problem: `The principal '${id}' has no role.`,
    remedy: "Ask an Owner for one.",
    status: 403,
  });
}
