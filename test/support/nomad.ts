import { afterAll, beforeAll, inject } from "vitest";
import { startNomad, type Nomad, type NomadOptions } from "../../sandbox/nomad.ts";

export * from "./nomad-sites.ts";

/** A real Nomad, on HTTPS, for all the tests of a file or a suite. It is filled in before the first of them. */
export function useNomad(options: NomadOptions = {}): Nomad {
  const nomad = {} as Nomad;
  beforeAll(async () => void Object.assign(nomad, await startNomad({ tls: inject("tls"), ...options })));
  afterAll(() => nomad.stop?.());
  return nomad;
}
