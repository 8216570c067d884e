import { MINUTE } from "../kernel/scheduler.ts";
import type { StoreCopy } from "../models/store.ts";
import { Backend } from "./backend.ts";
import { Client, type Answer } from "./client.ts";
import { Installation, type InstallationSettings } from "./installation.ts";
import { Outside, VAULT } from "./outside.ts";
import type { Platform, Site } from "./sites.ts";

/** The product's own defaults. */
const DEFAULTS: InstallationSettings = { instances: 2, sweepMs: 5 * MINUTE, operationTimeoutMs: 10 * MINUTE };

/** Another installation in the same world, and a client of it. */
export interface Peer extends Pick<Simulation, "installation" | "client" | "create"> {
  /** Registers a cluster that exists already, under its usual id or another. */
  register(site: Site, id?: string): Promise<string>;
}

/** An installation in its world, and a client of it. */
export class Simulation extends Outside {
  readonly installation: Installation;
  readonly client: Client;
  /** How far the instances' clocks differ, apart from any step. */
  clockSpreadMs = 0;

  constructor(seed: string, given: Partial<InstallationSettings> = {}) {
    const settings = { ...DEFAULTS, ...given };
    super(seed, settings.sweepMs);
    this.installation = new Installation(this, settings);
    this.client = new Client(this, this.installation, this.random.fork("client"));
  }

  /** Starts the instances, and lets virtual time pass until the script has ended. */
  run<Result>(script: () => Promise<Result>): Promise<Result> {
    return this.scheduler.run(() => this.installation.start().then(script));
  }

  /** Sets the first instance's clock right, the second that far ahead, and any third between them. */
  spreadClocks(spreadMs: number): void {
    this.clockSpreadMs = spreadMs;
    for (const [index, { clock }] of this.installation.instances.entries())
      clock.offsetMs = spreadMs * [0, 1, 0.5][index];
  }

  sleep(delayMs: number): Promise<void> {
    return this.scheduler.sleep(delayMs);
  }

  /** A PUT that must be accepted. Gives the id. */
  async create(id: string, body: object): Promise<string> {
    accepted(await this.client.put(id, body));
    return id;
  }

  /**
   * Starts another installation on the same clusters and vault, with a store and a bus of its own. Its store is empty,
   * or begins as `copy`. The history has what it does to clusters, and none of its operations or events.
   */
  async addInstallation(copy: StoreCopy = []): Promise<Peer> {
    const name = `peer-${this.backends.length}-`;
    const random = this.random.fork(name);
    const backend = new Backend(this.scheduler, random, this.brokerClock, []);
    backend.store.replaceWith(copy);
    this.backends.push(backend);
    const installation = new Installation(this, { ...this.installation.settings, instances: 1 }, backend, name);
    await installation.start();
    const client = new Client(this, installation, random.fork("client"));
    const create = async (id: string, body: object) => (accepted(await client.put(id, body)), id);
    return { installation, client, create, register: (site, id = site.clusterId) => create(id, registrationOf(site)) };
  }

  /** Makes a cluster, and registers it with the right to all of the vault. */
  async register(name: string, platform: Platform, namespaces: readonly string[]): Promise<Site> {
    const site = this.addSite(name, platform, namespaces);
    await this.create(site.clusterId, registrationOf(site));
    return site;
  }
}

export function registrationOf(site: Site): object {
  return { location: "sim", properties: { ...site.connection, allowedVaults: [{ name: VAULT }] } };
}

export function accepted<Body>(answer: Answer<Body>): Body {
  if (answer.outcome === "accepted") return answer.body;
  throw answer.error ?? new Error("The instance crashed before it answered.");
}
