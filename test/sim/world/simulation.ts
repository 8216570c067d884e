import { MINUTE } from "../kernel/scheduler.ts";
import { Client, type Answer } from "./client.ts";
import { Installation, type InstallationSettings } from "./installation.ts";
import { Outside, VAULT } from "./outside.ts";
import type { Platform, Site } from "./sites.ts";

/** The product's own defaults. */
const DEFAULTS: InstallationSettings = { instances: 2, sweepMs: 5 * MINUTE, operationTimeoutMs: 10 * MINUTE };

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

  /** Makes a cluster, and registers it with the right to all of the vault. */
  async register(name: string, platform: Platform, namespaces: readonly string[]): Promise<Site> {
    const site = this.addSite(name, platform, namespaces);
    const properties = { ...site.connection, allowedVaults: [{ name: VAULT }] };
    await this.create(site.clusterId, { location: "sim", properties });
    return site;
  }
}

export function accepted<Body>(answer: Answer<Body>): Body {
  if (answer.outcome === "accepted") return answer.body;
  throw answer.error ?? new Error("The instance crashed before it answered.");
}
