import { randomBytes } from "node:crypto";
import type { Deployment } from "../deployment.ts";
import type { Random } from "../random.ts";
import type { Client } from "./client.ts";

/** When each copy of a vault event is delivered. */
const EVENT_FATES = { droppedEvent: [], repeatedEvent: [0, 0, 2500], reorderedEvent: [4000] };

export const EVENT_FAULTS = Object.keys(EVENT_FATES) as (keyof typeof EVENT_FATES)[];

/** A new version, of which nobody is told. Its value has characters that each encoding changes. */
export function addVersion({ world, history }: Deployment, secret: string) {
  const serial = history.versions.filter((each) => each.secret === secret).length + 1;
  const value = `${randomBytes(9).toString("hex")}+/&=v${serial}`;
  const { version } = world.vault.setSecret(secret, value);
  history.versions.push({ secret, serial, version, value, atMs: Date.now() });
  return version;
}

/** Gives a function that rotates a secret, and plays an unreliable Event Grid. */
export function rotator(deployment: Deployment, client: Client, random: Random) {
  const { world, history } = deployment;
  const nextFate = random.deck([...EVENT_FAULTS, ...Array<undefined>(5)]);
  return (secret: string) => {
    const event = world.vault.newVersionEvent(secret, addVersion(deployment, secret));
    const kind = nextFate();
    if (kind) history.faults.push({ kind, on: secret, startMs: Date.now(), hits: 1 });
    const bus = random.chance(0.7) ? world.azure?.bus : undefined;
    const deliver = () => (bus ? bus.enqueue("vault-events", event) : client.call("POST", "/events", [event]));
    for (const ms of kind ? EVENT_FATES[kind] : [0]) setTimeout(deliver, ms).unref();
  };
}
