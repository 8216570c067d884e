import type { AccessToken, TokenCredential } from "@azure/core-auth";
import {
  AzureCliCredential,
  ClientAssertionCredential,
  ClientSecretCredential,
  ManagedIdentityCredential,
  WorkloadIdentityCredential,
} from "@azure/identity";
import { LRUCache } from "lru-cache";
import { FleetsyncError } from "../../common/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { endedOrAfter, timeoutSignal } from "../../runtime/waiting.ts";
import { CALL_TIMEOUT_MS } from "../net/transport.ts";
import type { Federation, Identity, IdentityProvider } from "./api.ts";

const RENEW_BEFORE_MS = 5 * 60_000;
/** The AADSTS numbers that mean "try again later". */
const TRANSIENT_REFUSALS = ["90033", "90055", "50196"];

export interface IdentitySettings {
  /** Chosen from the settings alone: no credential here probes for an identity. */
  kind: "secret" | "tokenFile" | "managed" | "azureCli";
  tenantId?: string;
  clientId?: string;
  clientSecret?: string;
  tokenFile?: string;
  authorityHost?: string;
}

/** Gets Entra tokens, as the service itself or by exchanging a cluster's token. */
export class Identities implements IdentityProvider {
  readonly service: Identity;
  /** For Azure SDK clients. */
  readonly credential: TokenCredential;
  readonly #runtime: Runtime;
  readonly #settings: IdentitySettings;
  readonly #tokens = new LRUCache<string, AccessToken>({ max: 20_000 });
  readonly #inFlight = new Map<string, Promise<AccessToken>>();

  constructor(runtime: Runtime, settings: IdentitySettings) {
    this.#runtime = runtime;
    this.#settings = settings;
    let own: TokenCredential | undefined;
    this.service = this.#identity("service", "service", (scope) =>
      signIn(this.#runtime, (own ??= this.#ownCredential()), scope, {
        who: "the service's own identity",
        remedy: "Check the AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET settings, or the managed identity.",
      }),
    );
    this.credential = { getToken: (scopes) => this.service.token([scopes].flat()[0] ?? "") };
  }

  isService(clientId: string): boolean {
    return clientId.toLowerCase() === this.#settings.clientId?.toLowerCase();
  }

  federated(federation: Federation): Identity {
    const { tenantId, clientId, subjectKey, subject } = federation;
    const principal = `${tenantId} ${clientId}`.toLowerCase();
    return this.#identity(principal, `${principal} ${subjectKey}`, async (scope) => {
      // Fetched first, since the library would ask for it twice and hide why it failed.
      const assertion = await federation.assertion();
      return signIn(
        this.#runtime,
        new ClientAssertionCredential(tenantId, clientId, async () => assertion, this.#options()),
        scope,
        {
          who: `${subject} as the application '${clientId}'`,
          remedy: "Check the application's federated credential. A new one takes a few minutes to work.",
        },
      );
    });
  }

  #identity(principal: string, id: string, fetch: (scope: string) => Promise<AccessToken>): Identity {
    const token = (scope: string): Promise<AccessToken> => {
      const key = `${id} ${scope}`;
      const cached = this.#tokens.get(key);
      if (cached && cached.expiresOnTimestamp - RENEW_BEFORE_MS > this.#runtime.nowMs()) return Promise.resolve(cached);
      const fetching =
        this.#inFlight.get(key) ??
        fetch(scope)
          .then((fresh) => {
            this.#tokens.set(key, fresh);
            return fresh;
          })
          .finally(() => this.#inFlight.delete(key));
      this.#inFlight.set(key, fetching);
      return fetching;
    };
    return { principal, id, token };
  }

  #ownCredential(): TokenCredential {
    const { kind, tenantId, clientId, clientSecret = "", tokenFile } = this.#settings;
    switch (kind) {
      case "secret":
        return new ClientSecretCredential(tenantId ?? "", clientId ?? "", clientSecret, this.#options());
      case "tokenFile":
        return new WorkloadIdentityCredential({ ...this.#options(), tenantId, clientId, tokenFilePath: tokenFile });
      case "managed":
        return new ManagedIdentityCredential({ clientId });
      case "azureCli":
        return new AzureCliCredential({ tenantId });
    }
  }

  /** The engine retries by scheduling work, so the library must not sleep and retry too. */
  #options(): { authorityHost?: string; disableInstanceDiscovery: boolean; retryOptions: { maxRetries: number } } {
    const { authorityHost } = this.#settings;
    return { authorityHost, disableInstanceDiscovery: !!authorityHost, retryOptions: { maxRetries: 0 } };
  }
}

async function signIn(
  runtime: Runtime,
  credential: TokenCredential,
  scope: string,
  about: { who: string; remedy: string },
): Promise<AccessToken> {
  let token: AccessToken | null | undefined;
  let failure: Error | undefined;
  const attempt = credential.getToken(scope, { abortSignal: timeoutSignal(runtime, CALL_TIMEOUT_MS) }).then(
    (got) => (token = got),
    (error: Error) => (failure = error),
  );
  // The library ignores the abort signal in some of its requests, so the timeout is also kept here.
  await endedOrAfter(runtime, attempt, CALL_TIMEOUT_MS);
  if (token) return token;
  const number = /AADSTS(\d+)/.exec(failure?.message ?? "")?.[1];
  const unavailable = failure?.name === "CredentialUnavailableError" && credential instanceof AzureCliCredential;
  if (unavailable || (number && !TRANSIENT_REFUSALS.includes(number))) {
    const why = number ? `AADSTS${number}` : "none is configured, and the Azure CLI is not signed in";
    throw new FleetsyncError("SignInRefused", {
      problem: `Signing in ${about.who} failed (${why}).`,
      ...about,
      cause: failure,
    });
  }
  const problem = `Entra gave no token for ${about.who}.`;
  throw new FleetsyncError("SignInUnavailable", {
    problem,
    remedy: "Check that it can be reached, and the tenant.",
    transient: true,
    cause: failure,
  });
}
