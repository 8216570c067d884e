import { inject, onTestFinished } from "vitest";
import { AUDIENCE, ENTRA_SETTINGS, OWNER } from "../authorization/support.ts";
import { ApiClient } from "../support/api-client.ts";
import { startAzurite } from "../support/azurite.ts";
import { startManagedIdentity } from "../support/managed-identity.ts";
import { startServiceBus } from "../support/service-bus.ts";
import { startWorld } from "../support/use-world.ts";
import { SEALING_KEY } from "../support/world.ts";
import { startFunctions } from "./support.ts";

interface Options {
  settings?: Record<string, string>;
  /** The queues whose function never starts. */
  stalled?: string[];
  timer?: boolean;
}

/** The built Functions app with settings like the template's: a managed identity, endpoints over TLS, and no key or secret. */
export async function deploy({ settings, stalled, timer = true }: Options = {}) {
  const tls = inject("tls");
  const [idle, azurite, bus] = await Promise.all([
    startWorld({ idle: true }),
    startAzurite({ tls }),
    startServiceBus(),
  ]);
  const { entra, vault, app } = idle;
  const [identity, namespace] = await Promise.all([startManagedIdentity(entra, app), bus.listenForTokens(tls)]);
  vault.setSecret(SEALING_KEY, "k".repeat(64));
  const host = startFunctions({
    ...idle.settings,
    ...ENTRA_SETTINGS,
    ...identity.settings,
    AZURE_CLIENT_SECRET: undefined,
    FLEETSYNC_TOKEN: undefined,
    FLEETSYNC_TABLES: azurite.endpoint,
    FLEETSYNC_SERVICEBUS: namespace.host,
    FLEETSYNC_SEALING_KEY_URI: `${vault.url}/secrets/${SEALING_KEY}`,
    ...settings,
  });
  const server = await host.serve();
  const stopListening = host.listen(bus.connectionString, stalled);
  let ticking: Promise<unknown> = Promise.resolve();
  const schedule = setInterval(() => timer && (ticking = ticking.then(host.tick).catch(() => {})), 1000);
  onTestFinished(async () => {
    clearInterval(schedule);
    await Promise.all([ticking, stopListening(), server.stop()]);
    await Promise.all([namespace.stop(), bus.stop(), azurite.stop(), identity.stop()]);
  });
  const api = new ApiClient(server.url, await entra.issueToken({ aud: AUDIENCE, oid: OWNER }));
  return { world: { ...idle, api }, host, bus, namespace, identity };
}
