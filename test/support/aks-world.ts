import { afterAll, beforeAll, inject } from "vitest";
import type { Aks } from "../../sandbox/stand-ins/aks.ts";
import { addFleet, startWithAks } from "./aks.ts";
import { useWorld } from "./use-world.ts";

/** A world whose ARM is the AKS stand-in. Both are filled in before the first test. */
export function useAksWorld(options: Parameters<typeof useWorld>[0] = {}) {
  const world = useWorld({ ...options, idle: true });
  const bed = { world, aks: undefined as unknown as Aks, addFleet: () => addFleet(world, bed.aks) };
  beforeAll(async () => void (bed.aks = await startWithAks(world, inject("tls"))));
  afterAll(() => bed.aks?.stop());
  return bed;
}

/** The options with which an official client talks to `fleetsync serve` over plain HTTP. */
export function overPlainHttp<Client extends { pipeline: any }>(
  { url, token }: { url: string; token: string },
  make: (credential: any, options: { endpoint: string; allowInsecureConnection: true }) => Client,
) {
  const client = make({ getToken: async () => null }, { endpoint: url, allowInsecureConnection: true });
  client.pipeline.removePolicy({ name: "bearerTokenAuthenticationPolicy" });
  client.pipeline.addPolicy({
    name: "token",
    sendRequest: (request: any, next: any) => (request.headers.set("authorization", `Bearer ${token}`), next(request)),
  });
  return client;
}
