// A probe is work that does nothing but record that it was done, so that its arrival shows a whole route to be working.

import { z } from "zod";
import type { MessageHandler } from "../contract/backend-ports.ts";
import type { Core } from "../store/core.ts";
import { messageFor, newJob, type Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";
import { LOST_AFTER_MS } from "./housekeeping.ts";

const KEPT_MS = 3600_000;

const ProbeMessage = z.strictObject({ probe: z.uuid() });

export class Probes {
  readonly #core: Core;

  constructor(core: Core) {
    this.#core = core;
  }

  /** A job on the `work` queue. Unlike the outbox, it rejects if the message cannot be sent. */
  async sendAsJob(id: string, route: string): Promise<void> {
    const { runtime, queue } = this.#core;
    await queue.send([messageFor(runtime, await this.#storeJob(id, route, runtime.nowMs()))]);
  }

  /** A job whose message seems to have been lost, so that only the next tick can start it. */
  async leaveForTick(id: string, route: string): Promise<void> {
    await this.#storeJob(id, route, this.#core.runtime.nowMs() - LOST_AFTER_MS);
  }

  /** What to send on a queue whose handler is `receiving`. */
  message(id: string): z.output<typeof ProbeMessage> {
    return { probe: id };
  }

  receiving(route: string, handler: MessageHandler): MessageHandler {
    return async (delivery) => {
      const id = ProbeMessage.safeParse(delivery.body).data?.probe;
      if (!id) return handler(delivery);
      await recordArrival(this.#core, { probe: id, route });
      return { kind: "complete" };
    };
  }

  /** The routes by which it has arrived so far. */
  async arrivals(id: string): Promise<string[]> {
    return (await this.#core.store.scan<string>({ prefix: keys.arrivals(id) })).map(({ value }) => value);
  }

  async #storeJob(probe: string, route: string, dueAtMs: number): Promise<Job> {
    const job = newJob(this.#core.runtime, { kind: "probe", probe, route }, { correlationId: probe, dueAtMs });
    await this.#core.store.commit([{ kind: "put", key: job.key, value: job }]);
    return job;
  }
}

export async function recordArrival(
  { store, runtime }: Core,
  { probe, route }: Pick<Job<"probe">, "probe" | "route">,
): Promise<void> {
  const key = keys.arrival(probe, route);
  await store.commit([
    { kind: "put", key, value: route },
    { kind: "put", key: keys.expiry(runtime.nowMs() + KEPT_MS, key), value: key },
  ]);
}
