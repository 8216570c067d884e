import { createLocalJWKSet, type JSONWebKeySet, type JWTVerifyGetKey } from "jose";
import { z } from "zod";
import { FleetsyncError } from "../common/errors.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { sleep, timeoutSignal } from "../runtime/waiting.ts";

/** How long a key that Entra has withdrawn may still be trusted, while Entra can be reached. */
const MAX_AGE_MS = 10 * 60_000;
const RETRY_MS = 60_000;
/** Tokens with made-up key ids cause no more fetches than one in this time. */
const BETWEEN_FETCHES_MS = 1000;
const TIMEOUT_MS = 10_000;

const Discovery = z.object({ issuer: z.url(), jwks_uri: z.url({ protocol: /^https$/ }) });

export interface Published {
  issuer: string;
  keys: JWTVerifyGetKey;
}

/** What one tenant publishes for checking its tokens. Unlike jose's remote set, it rides out an outage of Entra. */
export class TenantKeys {
  readonly #runtime: Runtime;
  readonly #discoveryUrl: string;
  #published: Published | undefined;
  #fetching: Promise<Published> | undefined;
  #fetchedAt = -Infinity;
  #staleAt = 0;

  constructor(runtime: Runtime, authorityHost: string, tenant: string) {
    this.#runtime = runtime;
    this.#discoveryUrl = `${authorityHost.replace(/\/+$/, "")}/${tenant}/v2.0/.well-known/openid-configuration`;
  }

  async current(): Promise<Published> {
    const known = this.#published;
    if (!known) return this.refresh();
    if (this.#runtime.monotonicMs() < this.#staleAt) return known;
    this.#staleAt = this.#runtime.monotonicMs() + RETRY_MS;
    return this.refresh().catch(() => known);
  }

  /** Waits for its turn instead of failing, so the first token under a new key is accepted. */
  refresh(): Promise<Published> {
    return (this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined)));
  }

  async #fetch(): Promise<Published> {
    await sleep(this.#runtime, Math.max(this.#fetchedAt + BETWEEN_FETCHES_MS - this.#runtime.monotonicMs(), 0));
    try {
      const { issuer, jwks_uri } = Discovery.parse(await getJson(this.#runtime, this.#discoveryUrl));
      this.#published = { issuer, keys: createLocalJWKSet((await getJson(this.#runtime, jwks_uri)) as JSONWebKeySet) };
      this.#staleAt = this.#runtime.monotonicMs() + MAX_AGE_MS;
      return this.#published;
    } catch (cause) {
      throw new FleetsyncError("SigningKeysUnavailable", {
        problem: "The tenant's signing keys cannot be fetched, so no token can be checked against them.",
        remedy: "Check AZURE_TENANT_ID, AZURE_AUTHORITY_HOST and the network path to Entra.",
        transient: true,
        cause,
      });
    } finally {
      this.#fetchedAt = this.#runtime.monotonicMs();
    }
  }
}

async function getJson(runtime: Runtime, url: string): Promise<unknown> {
  const response = await fetch(url, { redirect: "error", signal: timeoutSignal(runtime, TIMEOUT_MS) });
  const body: unknown = await response.json();
  if (!response.ok) throw new Error(`Entra answered ${response.status}.`);
  return body;
}
