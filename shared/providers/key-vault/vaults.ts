import { LRUCache } from "lru-cache";
import { Tally } from "../../common/metrics.ts";
import { CALL_TIMEOUT_MS, Gate } from "../net/circuit-breaker.ts";
import type { Identity } from "../entra/identities.ts";
import { SharedReads } from "../net/shared-reads.ts";
import type { VaultAddresses } from "./addresses.ts";
import { vaultError } from "./errors.ts";
import { openObjectClient, type ObjectClient } from "./sdk.ts";
import { NOUNS, type VaultObject, type VaultObjectType } from "./api.ts";

const CALLS_PER_VAULT = 16;

export interface VaultCall {
  vault: string;
  identity: Identity;
  /** A `performance.now()`. A read by the same principal that began after it is shared. */
  freshAfter: number;
}

export interface VaultRead extends VaultCall {
  type: VaultObjectType;
  name: string;
}

export interface ListedSecret {
  name: string;
  tags?: Record<string, string>;
}

export interface EnabledVersion {
  version: string;
  /** The vault keeps whole seconds, so two versions can tie. */
  createdMs: number;
}

/** Reads from any number of vaults, as any number of identities. */
export class Vaults {
  readonly addresses: VaultAddresses;
  /** Those that were really sent. A listing counts once, however many pages it has. */
  readonly reads = new Tally("outcome", ["succeeded", "throttled", "failed"]);
  readonly #objects = new SharedReads<VaultObject>();
  readonly #versions = new SharedReads<EnabledVersion[]>();
  readonly #listings = new SharedReads<ListedSecret[]>();
  readonly #gates = new LRUCache<string, Gate>({ max: 5000 });
  /** A client remembers its vault's challenge, which saves a round trip on each read. */
  readonly #clients = new LRUCache<string, { client: Promise<ObjectClient>; identity: Identity }>({ max: 2000 });

  constructor(addresses: VaultAddresses) {
    this.addresses = addresses;
  }

  /** Without a version, the newest. */
  get(read: VaultRead, version?: string): Promise<VaultObject> {
    const what = `${NOUNS[read.type]} '${read.name}'${version ? ` at version ${version}` : ""}`;
    return this.#share(this.#objects, read, what, (client) => client.get(read.name, version, timeout()));
  }

  /**
   * A version's value never changes, so any read of it since `sinceMs` (a `Date.now()`) will do. A failure may have
   * passed, so it counts only if it is as fresh as the caller asks.
   */
  getPinned(read: VaultRead, version: string, sinceMs: number): Promise<VaultObject> {
    // The clock counts whole milliseconds, so allow one, or a read that began at once might not count.
    const freshAfter = Math.min(read.freshAfter, performance.now() - (Date.now() - sinceMs) - 1);
    return this.get({ ...read, freshAfter }, version).catch(() => this.get(read, version));
  }

  /** In no particular order. It is all or nothing: a page that fails fails the listing. */
  enabledSecrets(call: VaultCall): Promise<ListedSecret[]> {
    return this.#share(this.#listings, { ...call, type: "secret" }, "list of secrets", async (client) => {
      const secrets: ListedSecret[] = [];
      for await (const { name, enabled, tags } of client.all(timeout(6))) {
        if (name && enabled !== false) secrets.push({ name, tags: tags ?? undefined });
      }
      return secrets;
    });
  }

  /** In no particular order. */
  enabledVersions(read: VaultRead): Promise<EnabledVersion[]> {
    return this.#share(this.#versions, read, `${NOUNS[read.type]} '${read.name}'`, async (client) => {
      const versions: EnabledVersion[] = [];
      for await (const { version, enabled, createdOn } of client.versions(read.name, timeout(3))) {
        if (version && enabled !== false) versions.push({ version, createdMs: createdOn?.getTime() ?? 0 });
      }
      return versions;
    });
  }

  async #share<Value>(
    shared: SharedReads<Value>,
    read: Omit<VaultRead, "name">,
    what: string,
    call: (client: ObjectClient) => Promise<Value>,
  ): Promise<Value> {
    const { vault, identity, freshAfter } = read;
    const url = this.addresses.url(vault);
    // Only a caller who can sign in as the principal gets the benefit of that principal's reads.
    await identity.token(this.#scope);
    return shared.read(`${identity.principal} ${url} ${what.toLowerCase()}`, freshAfter, async () => {
      const client = await this.#client(url, read);
      return this.#gate(url).run(async () => {
        try {
          const value = await call(client);
          this.reads.add("succeeded");
          return value;
        } catch (cause) {
          const error = vaultError(cause, vault, what);
          this.reads.add(error.code === "VaultThrottled" ? "throttled" : "failed");
          throw error;
        }
      });
    });
  }

  /** Fixed, and not taken from the challenge, so that no vault can ask for a token to something else. */
  get #scope(): string {
    return `https://${this.addresses.suffix}/.default`;
  }

  #gate(url: string): Gate {
    const gate = this.#gates.get(url) ?? new Gate(CALLS_PER_VAULT);
    this.#gates.set(url, gate);
    return gate;
  }

  #client(url: string, { type, identity }: Omit<VaultRead, "name">): Promise<ObjectClient> {
    const key = `${identity.id} ${url} ${type}`;
    const credential = { getToken: () => entry.identity.token(this.#scope) };
    const entry: { client: Promise<ObjectClient>; identity: Identity } = this.#clients.get(key) ?? {
      client: openObjectClient(type, url, credential),
      identity,
    };
    entry.identity = identity;
    this.#clients.set(key, entry);
    return entry.client;
  }
}

function timeout(calls = 1): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(calls * CALL_TIMEOUT_MS) };
}
