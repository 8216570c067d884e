import { createApi, type Api } from "./api/app.ts";
import { staticToken } from "./api/authentication.ts";
import type { Backend, Handlers } from "./backends/backend.ts";
import { VaultKeyring } from "./backends/vault-keyring.ts";
import type { Logger } from "./common/log.ts";
import { Engine } from "./engine/engine.ts";
import type { EventSink, Keyring } from "./engine/ports.ts";
import { Identities } from "./providers/identity.ts";
import { Vaults } from "./providers/key-vault/vaults.ts";
import { resourceTypes } from "./resources/index.ts";
import type { Ports } from "./resources/ports.ts";
import { topicsOfVaultEvent } from "./resources/topics.ts";
import { requireSetting, type Settings } from "./settings.ts";

const LONGEST_KEY_REFRESH_MS = 60_000;

/** What a host gives the composition root to open its backend with. */
export interface BackendParts {
  settings: Settings;
  ports: Ports;
  /** Set when FLEETSYNC_SEALING_KEY_URI is. */
  vaultKeyring: Keyring | undefined;
  log: Logger;
}

export interface ServiceOptions {
  settings: Settings;
  log: Logger;
  openBackend(parts: BackendParts): Promise<Backend>;
  /** A static bearer token with the Owner role. */
  token?: string;
}

/** The one core that both hosts run. */
export interface Service {
  engine: Engine;
  backend: Backend;
  api: Api;
  handlers: Handlers;
}

/** The composition root: the only place that knows the API, the engine, the types and the providers together. */
export async function openService(options: ServiceOptions): Promise<Service> {
  const { settings, log, token } = options;
  const parts = backendParts(settings, log);
  const { ports } = parts;
  const backend = await options.openBackend(parts);
  try {
    const engine = await Engine.open({
      ...backend,
      sinks: [...backend.sinks, ...(await eventGrid(parts))],
      types: resourceTypes,
      ports,
      log,
      sweepMs: settings.env.FLEETSYNC_SWEEP_SECONDS * 1000,
      operationTimeoutMs: settings.env.FLEETSYNC_OPERATION_TIMEOUT_SECONDS * 1000,
    });
    const authenticators = token ? [staticToken(token)] : [];
    const api = createApi({ engine, authenticators, topicsOf: topicsOfVaultEvent, log });
    return { engine, backend, api, handlers: { work: (delivery) => engine.work(delivery) } };
  } catch (error) {
    await backend.close();
    throw error;
  }
}

export function backendParts(settings: Settings, log: Logger): BackendParts {
  const { sealingKey } = settings;
  const vaults = new Vaults(settings.vaults);
  const identities = new Identities(settings.identity);
  const refreshMs = Math.min(settings.env.FLEETSYNC_SWEEP_SECONDS * 1000, LONGEST_KEY_REFRESH_MS);
  const vaultKeyring =
    sealingKey && new VaultKeyring({ vaults, identity: identities.service, address: sealingKey, refreshMs });
  return {
    settings,
    ports: { vaults, identities, sealingKey, armUrl: settings.env.FLEETSYNC_ARM_URL },
    vaultKeyring,
    log,
  };
}

/** The Azure SDKs are loaded only by a service that uses them. */
export async function azureBackend({ settings: { env }, ports, vaultKeyring, log }: BackendParts): Promise<Backend> {
  const when = "with the Azure backend";
  const tables = requireSetting(env, "FLEETSYNC_TABLES", when);
  const serviceBus = requireSetting(env, "FLEETSYNC_SERVICEBUS", when);
  requireSetting(env, "FLEETSYNC_SEALING_KEY_URI", when);
  const { openAzureBackend } = await import("./backends/azure/backend.ts");
  const credential = (): Ports["identities"]["credential"] => ports.identities.credential;
  return openAzureBackend({ tables, serviceBus, keyring: vaultKeyring as Keyring, credential, log });
}

async function eventGrid({ settings: { env }, ports }: BackendParts): Promise<EventSink[]> {
  const { FLEETSYNC_EVENTGRID_URL: url, FLEETSYNC_EVENTGRID_KEY: key } = env;
  if (!url) return [];
  const { eventGridSink } = await import("./backends/azure/event-grid.ts");
  return [eventGridSink({ url, key, credential: () => ports.identities.credential })];
}
