import { createHash, timingSafeEqual } from "node:crypto";
import { FleetsyncError } from "../common/errors.ts";
import type { Caller } from "../engine/caller.ts";

/** Resolves to nothing for a token that is not of its kind, so that the next authenticator may try. */
export type Authenticator = (token: string) => Promise<Caller | undefined>;

/** `FLEETSYNC_TOKEN`, which has the Owner role. */
export function staticToken(expected: string): Authenticator {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const owner: Caller = { id: "token", type: "Key", may: () => true };
  return async (token) => (timingSafeEqual(digest(token), digest(expected)) ? owner : undefined);
}

export async function authenticate(request: Request, authenticators: readonly Authenticator[]): Promise<Caller> {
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
