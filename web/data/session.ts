/** The server's `/ui/config.json`. */
export interface Entra {
  authority: string;
  clientId: string;
  scope: string;
}

interface Tokens {
  access: string;
  refresh?: string;
  renewAtMs?: number;
}

interface Attempt {
  state: string;
  verifier: string;
  /** Where in the dashboard the user was going. */
  hash: string;
}

const TOKENS = "fleetsync.tokens";
const ATTEMPT = "fleetsync.sign-in";
const RENEW_EARLY_MS = 60_000;

/** Who is signed in. Tokens stay in this tab's session storage, and go with the tab. */
export class Session {
  readonly entra: Entra | undefined;
  /** Called when the session ends, with the reason unless the user ended it. */
  onEnd: (reason?: string) => void = () => undefined;
  #renewal: Promise<void> | undefined;

  constructor(entra: Entra | undefined) {
    this.entra = entra;
  }

  get active(): boolean {
    return read<Tokens>(TOKENS) !== undefined;
  }

  /** For display only. A static token has none. */
  get userName(): string | undefined {
    try {
      const payload = read<Tokens>(TOKENS)?.access.split(".")[1] ?? "";
      const bytes = Uint8Array.from(atob(payload.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
      const { name } = JSON.parse(new TextDecoder().decode(bytes)) as { name?: unknown };
      return typeof name === "string" ? name : undefined;
    } catch {
      return undefined;
    }
  }

  async token(): Promise<string | undefined> {
    const { refresh, renewAtMs = Infinity } = read<Tokens>(TOKENS) ?? {};
    if (refresh && Date.now() >= renewAtMs) {
      // After a failure the old token is sent, and the API says whether it still does.
      this.#renewal ??= this.#redeem({ grant_type: "refresh_token", refresh_token: refresh })
        .catch(() => undefined)
        .finally(() => (this.#renewal = undefined));
      await this.#renewal;
    }
    return read<Tokens>(TOKENS)?.access;
  }

  useToken(access: string): void {
    sessionStorage.setItem(TOKENS, JSON.stringify({ access }));
  }

  end(reason?: string): void {
    sessionStorage.removeItem(TOKENS);
    this.onEnd(reason);
  }

  /** The service has refused this token. If the user has signed out or got another meanwhile, that is no news. */
  refuse(token: string, reason: string): void {
    if (read<Tokens>(TOKENS)?.access === token) this.end(reason);
  }

  /** The authorization code flow with PKCE. It leaves the page. */
  async beginSignIn({ authority, clientId, scope }: Entra): Promise<void> {
    const attempt: Attempt = { state: randomText(), verifier: randomText(), hash: location.hash };
    sessionStorage.setItem(ATTEMPT, JSON.stringify(attempt));
    const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier));
    const query = new URLSearchParams({
      client_id: clientId,
      response_type: "code",
      // A fragment is never sent to a server, so the code reaches no log.
      response_mode: "fragment",
      redirect_uri: redirectUri(),
      scope,
      state: attempt.state,
      code_challenge: base64url(new Uint8Array(challenge)),
      code_challenge_method: "S256",
      prompt: "select_account",
    });
    location.assign(`${authority}/oauth2/v2.0/authorize?${query}`);
  }

  /** Does nothing unless Entra has just sent the user back. */
  async finishSignIn(): Promise<void> {
    const answer = new URLSearchParams(location.hash.startsWith("#/") ? "" : location.hash.slice(1));
    if (!answer.has("code") && !answer.has("error")) return;
    const attempt = read<Attempt>(ATTEMPT);
    sessionStorage.removeItem(ATTEMPT);
    history.replaceState(null, "", `/ui/${attempt?.hash ?? ""}`);
    if (attempt?.state !== answer.get("state")) throw new Error("That sign-in did not begin in this tab. Try again.");
    const code = answer.get("code");
    if (!code) throw new Error(answer.get("error_description") ?? "Entra refused the sign-in.");
    const proof = { code, code_verifier: attempt.verifier, redirect_uri: redirectUri() };
    await this.#redeem({ grant_type: "authorization_code", ...proof });
  }

  async #redeem(grant: Record<string, string>): Promise<void> {
    if (!this.entra) throw new Error("This service does not sign in with Entra.");
    const { authority, clientId, scope } = this.entra;
    const before = sessionStorage.getItem(TOKENS);
    const body = new URLSearchParams({ client_id: clientId, scope, ...grant });
    const response = await fetch(`${authority}/oauth2/v2.0/token`, { method: "POST", body });
    const reply = (await response.json()) as Partial<Record<string, string>>;
    if (!reply.access_token) throw new Error(reply.error_description ?? "Entra gave no token.");
    // A renewal must not bring back a session that the user has ended meanwhile.
    if (sessionStorage.getItem(TOKENS) !== before) return;
    const renewAtMs = Date.now() + Number(reply.expires_in) * 1000 - RENEW_EARLY_MS;
    const tokens: Tokens = { access: reply.access_token, refresh: reply.refresh_token, renewAtMs };
    sessionStorage.setItem(TOKENS, JSON.stringify(tokens));
  }
}

function read<Value>(key: string): Value | undefined {
  return (JSON.parse(sessionStorage.getItem(key) ?? "null") as Value | null) ?? undefined;
}

function redirectUri(): string {
  return `${location.origin}/ui/`;
}

function randomText(): string {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

function base64url(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}
