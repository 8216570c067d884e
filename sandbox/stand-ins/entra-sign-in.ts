import { createHash, randomUUID } from "node:crypto";
import type { JWTPayload } from "jose";
import type { WireReply } from "./server.ts";

interface Grant {
  clientId: string;
  claims: JWTPayload;
}

function refuse(description: string, headers?: Record<string, string>): WireReply {
  return { status: 400, headers, body: { error: "invalid_grant", error_description: description } };
}

/** The authorization code flow with PKCE, as Entra runs it for a single-page application. It shows no form. */
export class BrowserSignIns {
  /** Who sits at the browser. With nobody, the sign-in is cancelled. */
  user: { oid: string; name?: string } | undefined;
  /** What a reply says of its token's life. */
  expiresInSeconds = 3600;
  readonly #redirectUris = new Map<string, string>();
  readonly #codes = new Map<string, Grant & { challenge: string }>();
  readonly #refreshTokens = new Map<string, Grant>();
  readonly #issue: (claims: JWTPayload) => Promise<string>;

  constructor(issue: (claims: JWTPayload) => Promise<string>) {
    this.#issue = issue;
  }

  register(clientId: string, redirectUri: string): void {
    this.#redirectUris.set(clientId, redirectUri);
  }

  authorize(query: URLSearchParams): WireReply {
    const asked: Partial<Record<string, string>> = Object.fromEntries(query);
    const { client_id: clientId = "", redirect_uri: uri, code_challenge: challenge, scope = "", state = "" } = asked;
    if (!uri || this.#redirectUris.get(clientId) !== uri) return refuse("AADSTS50011: The redirect URI is unknown.");
    const aud = /(\S+)\/\.default(?:\s|$)/.exec(scope)?.[1];
    if (!aud || asked.response_type !== "code") return refuse("AADSTS70011: The scope or response type is wrong.");
    if (!challenge || asked.code_challenge_method !== "S256") return refuse("AADSTS9002325: PKCE is required.");
    const code = randomUUID();
    if (this.user) this.#codes.set(code, { clientId, challenge, claims: { ...this.user, aud, scp: "access" } });
    const cancelled = { error: "access_denied", error_description: "AADSTS65004: The user declined." };
    const answer = new URLSearchParams({ ...(this.user ? { code } : cancelled), state }).toString();
    return { status: 302, headers: { location: `${uri}${asked.response_mode === "fragment" ? "#" : "?"}${answer}` } };
  }

  async redeem(form: Partial<Record<string, string>>, origin: string | undefined): Promise<WireReply> {
    const uri = this.#redirectUris.get(form.client_id ?? "");
    if (!uri || origin !== new URL(uri).origin) return refuse("AADSTS9002327: Only the page may redeem its tokens.");
    const headers = { "access-control-allow-origin": origin };
    const grant =
      form.grant_type === "refresh_token" ? this.#refreshTokens.get(form.refresh_token ?? "") : this.#take(form, uri);
    if (!grant || grant.clientId !== form.client_id) return refuse("AADSTS70000: The grant is not valid.", headers);
    const refreshToken = form.scope?.split(" ").includes("offline_access") ? randomUUID() : undefined;
    if (refreshToken) this.#refreshTokens.set(refreshToken, grant);
    const tokens = { access_token: await this.#issue(grant.claims), refresh_token: refreshToken };
    return { status: 200, headers, body: { token_type: "Bearer", expires_in: this.expiresInSeconds, ...tokens } };
  }

  /** A code is good once, and only with the verifier that its challenge was made from. */
  #take({ code = "", code_verifier = "", ...form }: Partial<Record<string, string>>, uri: string): Grant | undefined {
    const grant = this.#codes.get(code);
    this.#codes.delete(code);
    const isProved = grant?.challenge === createHash("sha256").update(code_verifier).digest("base64url");
    return isProved && form.grant_type === "authorization_code" && form.redirect_uri === uri ? grant : undefined;
  }
}
