import { randomUUID } from "node:crypto";
import type { JWTPayload } from "jose";
import type { WireReply } from "./server.ts";

type Form = Partial<Record<string, string>>;

export interface Person {
  oid: string;
  /** Such as `operator@example.com`. */
  username: string;
}

/** The device code flow, by which `az login` signs a person in where it cannot open a browser. */
export class DeviceSignIns {
  /** Who enters the code, at once. With nobody, the sign-in is declined. */
  user: Person | undefined;
  /** By device code, and by refresh token. */
  readonly #grants = new Map<string, Person>();
  readonly #tenantId: string;
  readonly #issue: (claims: JWTPayload) => Promise<string>;

  constructor(tenantId: string, issue: (claims: JWTPayload) => Promise<string>) {
    this.#tenantId = tenantId;
    this.#issue = issue;
  }

  begin(): WireReply {
    const code = randomUUID();
    if (this.user) this.#grants.set(code, this.user);
    const message = "This stand-in for Entra needs no code.";
    const body = {
      device_code: code,
      user_code: "STANDIN",
      verification_uri: "",
      expires_in: 60,
      interval: 1,
      message,
    };
    return { status: 200, body };
  }

  /** Resolves to nothing for a request of another flow. */
  async redeem({ device_code, refresh_token = "", client_id, scope = "" }: Form): Promise<WireReply | undefined> {
    const user = this.#grants.get(device_code ?? refresh_token);
    if (!user) return device_code ? { status: 400, body: { error: "authorization_declined" } } : undefined;
    const refreshToken = randomUUID();
    this.#grants.set(refreshToken, user);
    const { oid, username } = user;
    const person = { oid, sub: oid, preferred_username: username };
    const aud = /(\S+)\/\.default(?:\s|$)/.exec(scope)?.[1];
    const body = {
      token_type: "Bearer",
      expires_in: 3600,
      access_token: await this.#issue({ ...person, aud, azp: client_id, scp: "user_impersonation" }),
      id_token: await this.#issue({ ...person, aud: client_id }),
      refresh_token: refreshToken,
      client_info: Buffer.from(JSON.stringify({ uid: oid, utid: this.#tenantId })).toString("base64url"),
    };
    return { status: 200, body };
  }
}
