import { randomBytes, randomUUID } from "node:crypto";
import type { JWTPayload } from "jose";
import { FleetsyncError } from "../../shared/common/errors.ts";
import type { KeyPair } from "../system/tls.ts";
import { DeviceSignIns } from "./entra-device.ts";
import { checkAssertion, issuerOf, type FederatedCredential, type Refusal } from "./entra-federation.ts";
import { SigningKeys } from "./entra-keys.ts";
import { BrowserSignIns } from "./entra-sign-in.ts";
import { serveJson, type Listening, type WireReply, type WireRequest } from "./server.ts";

export { EXCHANGE_AUDIENCE, type FederatedCredential } from "./entra-federation.ts";

export interface Application {
  clientId: string;
  clientSecret: string;
  /** The `oid` of its tokens. */
  objectId: string;
}

export interface EntraRequest {
  kind: "discovery" | "keys" | "token";
  clientId?: string;
  scope?: string;
  credential?: "secret" | "assertion";
  status: number;
  atMs: number;
}

export interface EntraOptions {
  tls: KeyPair;
  tenantId?: string;
  port?: number;
  /** An RSA key, as PEM, to sign with until the first roll. Default: a new one, which is slow to make. */
  signingKey?: string;
}

const TOKEN_LIFETIME_SECONDS = 3600;
const JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

function refuse(status: number, error: string, { aadsts, reason }: Refusal): WireReply {
  return { status, body: { error, error_description: `AADSTS${aadsts}: ${reason}`, error_codes: [aadsts] } };
}

/** A stand-in for one Microsoft Entra tenant: discovery, signing keys, and sign-in of services and of people. */
export class Entra {
  readonly requests: EntraRequest[] = [];
  readonly browsers = new BrowserSignIns((claims) => this.issueToken(claims));
  readonly devices: DeviceSignIns;
  private readonly applications = new Map<string, Application & { federated: FederatedCredential[] }>();
  private server!: Listening;

  private constructor(
    readonly tenantId: string,
    private readonly keys: SigningKeys,
  ) {
    this.devices = new DeviceSignIns(tenantId, (claims) => this.issueToken(claims));
  }

  static async start({ tls, tenantId = randomUUID(), port, signingKey }: EntraOptions): Promise<Entra> {
    const entra = new Entra(tenantId, new SigningKeys(signingKey));
    entra.server = await serveJson(tls, (request) => entra.handle(request), port);
    return entra;
  }

  /** The authority host. */
  get url(): string {
    return this.server.url;
  }

  get issuer(): string {
    return `${this.url}/${this.tenantId}/v2.0`;
  }

  readonly stop = (): Promise<void> => this.server.stop();

  addApplication(given: Partial<Application> = {}): Application {
    const { clientId = randomUUID(), clientSecret = randomBytes(20).toString("hex"), objectId = randomUUID() } = given;
    this.applications.set(clientId.toLowerCase(), { clientId, clientSecret, objectId, federated: [] });
    return { clientId, clientSecret, objectId };
  }

  /** The settings with which a service runs as this application. */
  environmentFor({ clientId, clientSecret }: Application): Record<string, string> {
    return {
      AZURE_AUTHORITY_HOST: this.url,
      AZURE_TENANT_ID: this.tenantId,
      AZURE_CLIENT_ID: clientId,
      AZURE_CLIENT_SECRET: clientSecret,
    };
  }

  addFederatedCredential(clientId: string, credential: FederatedCredential): void {
    this.removeFederatedCredential(clientId, credential).push(credential);
  }

  /** Removes the one with this issuer and subject, and returns the rest. */
  removeFederatedCredential(clientId: string, credential: FederatedCredential): FederatedCredential[] {
    const application = this.applications.get(clientId.toLowerCase());
    if (!application) {
      throw new FleetsyncError("ApplicationNotFound", {
        problem: `The Entra stand-in has no application '${clientId}'.`,
      });
    }
    application.federated = application.federated.filter(
      (other) => issuerOf(other) !== issuerOf(credential) || other.subject !== credential.subject,
    );
    return application.federated;
  }

  /** Signs a token that is good for an hour. `claims` overrides any default, so it can also be a bad one. */
  issueToken(claims: JWTPayload): Promise<string> {
    const now = Math.floor(Date.now() / 1000);
    const times = { iat: now, nbf: now, exp: now + TOKEN_LIFETIME_SECONDS };
    return this.keys.sign({ iss: this.issuer, tid: this.tenantId, ver: "2.0", uti: randomUUID(), ...times, ...claims });
  }

  /** The claims of a current token of this tenant for `audience`, else undefined. */
  verifyToken(token: string, audience: string): Promise<JWTPayload | undefined> {
    return this.keys.verify(token, { issuer: this.issuer, audience }).catch(() => undefined);
  }

  /** Signs with a new key from now on. Earlier keys stay published unless they are retired. */
  rollKey({ retireOld = false }: { retireOld?: boolean } = {}): void {
    this.keys.roll(retireOld);
  }

  private async handle({ method, url, body, headers }: WireRequest): Promise<WireReply> {
    const [, tenant, ...rest] = url.pathname.split("/");
    // A person who has not named a tenant signs in at `organizations`.
    if (![this.tenantId.toLowerCase(), "organizations"].includes(tenant?.toLowerCase() ?? "")) {
      return refuse(400, "invalid_tenant", { aadsts: 90002, reason: `Tenant '${tenant}' not found.` });
    }
    switch (`${method} ${rest.join("/")}`) {
      case "GET v2.0/.well-known/openid-configuration":
        return this.logged({ kind: "discovery" }, { status: 200, body: this.discoveryDocument() });
      case "GET discovery/v2.0/keys":
        return this.logged({ kind: "keys" }, { status: 200, body: this.keys.jwks });
      case "GET oauth2/v2.0/authorize":
        return this.browsers.authorize(url.searchParams);
      case "POST oauth2/v2.0/devicecode":
        return this.devices.begin();
      case "POST oauth2/v2.0/token": {
        const form = Object.fromEntries(new URLSearchParams(body));
        const ofDevice = await this.devices.redeem(form);
        if (ofDevice) return ofDevice;
        if (form.code ?? form.refresh_token) return this.browsers.redeem(form, headers.origin);
        const credential = form.client_assertion ? "assertion" : "secret";
        const entry = { kind: "token", clientId: form.client_id, scope: form.scope, credential } as const;
        return this.logged(entry, await this.grant(form));
      }
      default:
        return { status: 404 };
    }
  }

  private logged(entry: Omit<EntraRequest, "status" | "atMs">, reply: WireReply): WireReply {
    this.requests.push({ ...entry, status: reply.status, atMs: Date.now() });
    return reply;
  }

  private discoveryDocument(): object {
    const base = `${this.url}/${this.tenantId}`;
    return {
      issuer: this.issuer,
      jwks_uri: `${base}/discovery/v2.0/keys`,
      token_endpoint: `${base}/oauth2/v2.0/token`,
      authorization_endpoint: `${base}/oauth2/v2.0/authorize`,
      device_authorization_endpoint: `${base}/oauth2/v2.0/devicecode`,
      end_session_endpoint: `${base}/oauth2/v2.0/logout`,
      id_token_signing_alg_values_supported: ["RS256"],
    };
  }

  private async grant(form: Partial<Record<string, string>>): Promise<WireReply> {
    if (form.grant_type !== "client_credentials") {
      return refuse(400, "unsupported_grant_type", { aadsts: 70003, reason: "The grant type is not supported." });
    }
    const application = this.applications.get(form.client_id?.toLowerCase() ?? "");
    if (!application) {
      const reason = `Application with identifier '${form.client_id}' was not found in the directory.`;
      return refuse(400, "unauthorized_client", { aadsts: 700016, reason });
    }
    if (form.client_assertion && form.client_assertion_type === JWT_BEARER) {
      const refusal = await checkAssertion(form.client_assertion, application.federated);
      if (refusal) return refuse(401, "invalid_client", refusal);
    } else if (form.client_secret !== application.clientSecret) {
      return refuse(401, "invalid_client", { aadsts: 7000215, reason: "Invalid client secret provided." });
    }
    const aud = /(\S+)\/\.default(?:\s|$)/.exec(form.scope ?? "")?.[1];
    if (!aud) return refuse(400, "invalid_scope", { aadsts: 1002012, reason: "The scope must end in /.default." });

    const { clientId: azp, objectId: oid } = application;
    const token = await this.issueToken({ aud, azp, oid, sub: oid });
    return { status: 200, body: { token_type: "Bearer", expires_in: TOKEN_LIFETIME_SECONDS, access_token: token } };
  }
}

export const startEntra = (options: EntraOptions): Promise<Entra> => Entra.start(options);
