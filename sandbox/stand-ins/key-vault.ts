import { randomUUID } from "node:crypto";
import type { KeyPair } from "../system/tls.ts";
import type { Entra } from "./entra.ts";
import { createHold, serveJson, takeFirst } from "./server.ts";
import type { Hold, Listening, WireReply, WireRequest } from "./server.ts";
import { kindOf, VaultStore, type ObjectKind } from "./vault-store.ts";
import { answer, parseAddress, unixTime, vaultError, type Address } from "./vault-wire.ts";

export const VAULT_AUDIENCE = "https://vault.azure.net";

export interface KeyVaultOptions {
  name: string;
  tls: KeyPair;
  entra: Entra;
  port?: number;
}

/** A GET that carried a good token, whether or not it was then served. */
export interface VaultRead {
  kind: ObjectKind | `${ObjectKind}Versions` | `${ObjectKind}List`;
  /** As asked for. Absent in a listing of objects. */
  name?: string;
  /** As asked for. Absent for the latest. */
  version?: string;
  clientId: string;
  atMs: number;
  status: number;
}

const OBJECT_TYPES = { secret: "Secret", certificate: "Certificate", key: "Key" };

function readKind({ kind, name, isList }: Address): VaultRead["kind"] {
  if (!isList) return kind;
  return name ? `${kind}Versions` : `${kind}List`;
}

/** A stand-in for one Azure Key Vault. Nobody has access until they are allowed. */
export class KeyVault extends VaultStore {
  readonly reads: VaultRead[] = [];
  private readonly allowed = new Set<string>();
  private readonly holds: { name: string; wait(): Promise<void> }[] = [];
  private throttling: { untilMs: number; retryAfterSeconds?: number } = { untilMs: 0 };
  private failure: number | undefined;
  private server!: Listening;

  private constructor(
    readonly name: string,
    private readonly entra: Entra,
  ) {
    super();
  }

  static async start({ name, tls, entra, port }: KeyVaultOptions): Promise<KeyVault> {
    const vault = new KeyVault(name, entra);
    vault.server = await serveJson(tls, (request) => vault.handle(request), port);
    return vault;
  }

  get url(): string {
    return this.server.url;
  }

  get resourceId(): string {
    const group = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/sandbox";
    return `${group}/providers/Microsoft.KeyVault/vaults/${this.name}`;
  }

  readonly stop = (): Promise<void> => this.server.stop();

  allow(clientId: string): void {
    this.allowed.add(clientId.toLowerCase());
  }

  deny(clientId: string): void {
    this.allowed.delete(clientId.toLowerCase());
  }

  /** Answers 429 for a while, with no Retry-After unless one is given. */
  throttle({ forMs, retryAfterSeconds }: { forMs: number; retryAfterSeconds?: number }): void {
    this.throttling = { untilMs: Date.now() + forMs, retryAfterSeconds };
  }

  /** Answers every authenticated request with this status, until called with undefined. */
  fail(status: number | undefined): void {
    this.failure = status;
  }

  /** The next read of this object has its reply worked out and then held, so it can be stale on arrival. */
  holdNextRead(name: string): Hold {
    const hold = createHold();
    this.holds.push({ ...hold, name: name.toLowerCase() });
    return hold;
  }

  /** The event that Key Vault raises for this version. Event Grid's own schema is delivered inside an array. */
  newVersionEvent(name: string, version: string, schema: "eventgrid" | "cloudevents" = "eventgrid"): object {
    const stored = this.exactly(name, version);
    const kind = kindOf(stored);
    const data = {
      Id: `${this.url}/${kind}s/${stored.name}/${stored.version}`,
      VaultName: this.name,
      ObjectType: OBJECT_TYPES[kind],
      ObjectName: stored.name,
      Version: stored.version,
      NBF: unixTime(stored.notBefore) ?? null,
      EXP: unixTime(stored.expiresOn) ?? null,
    };
    const common = { id: randomUUID(), subject: stored.name, data };
    const type = `Microsoft.KeyVault.${data.ObjectType}NewVersionCreated`;
    const time = new Date().toISOString();
    return schema === "cloudevents"
      ? { ...common, specversion: "1.0", source: this.resourceId, type, time }
      : { ...common, topic: this.resourceId, eventType: type, eventTime: time, dataVersion: "1", metadataVersion: "1" };
  }

  private async handle(request: WireRequest): Promise<WireReply> {
    const token = /^Bearer (.+)$/i.exec(request.headers.authorization ?? "")?.[1];
    const claims = token ? await this.entra.verifyToken(token, VAULT_AUDIENCE) : undefined;
    if (!claims) return this.challenge();
    const address = parseAddress(request.url.pathname);
    if (!address) return vaultError(404, "NotFound", "The stand-in has no such path.");

    const clientId = String(claims.azp);
    const reply = this.obstacle(clientId) ?? answer(this, request, address);
    if (request.method !== "GET") return reply;
    const { name, version } = address;
    this.reads.push({ kind: readKind(address), name, version, clientId, atMs: Date.now(), status: reply.status });
    await takeFirst(this.holds, (hold) => hold.name === name?.toLowerCase())?.wait();
    return reply;
  }

  private challenge(): WireReply {
    const challenge = `Bearer authorization="${this.entra.url}/${this.entra.tenantId}", resource="${VAULT_AUDIENCE}"`;
    const refusal = vaultError(401, "Unauthorized", "The request has no valid bearer token.");
    return { ...refusal, headers: { "www-authenticate": challenge } };
  }

  private obstacle(clientId: string): WireReply | undefined {
    if (this.failure) return vaultError(this.failure, "InjectedFault", "The stand-in was told to fail.");
    const { untilMs, retryAfterSeconds } = this.throttling;
    if (Date.now() < untilMs) {
      const headers = retryAfterSeconds === undefined ? undefined : { "retry-after": String(retryAfterSeconds) };
      return { ...vaultError(429, "Throttled", "Too many requests were received."), headers };
    }
    if (this.allowed.has(clientId.toLowerCase())) return undefined;
    return vaultError(403, "Forbidden", `Caller ${clientId} is not authorized on this vault.`, "ForbiddenByRbac");
  }
}

export const startKeyVault = (options: KeyVaultOptions): Promise<KeyVault> => KeyVault.start(options);
