import { LRUCache } from "lru-cache";
import { z } from "zod";
import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import { backoffMs, type Backoff } from "../../runtime/backoff.ts";
import type { ReceivedMessage, Settlement, WorkMessage, Write } from "../contract/backend-ports.ts";
import { CommitBatch } from "../reconcile/commit-batch.ts";
import type { HeadStarts } from "../reconcile/head-starts.ts";
import type { PassGroup } from "../reconcile/pass-context.ts";
import { PassQueue } from "../reconcile/pass-queue.ts";
import type { PassRequest } from "../reconcile/run-pass.ts";
import { Workload } from "../reconcile/workload.ts";
import type { Core } from "../store/core.ts";
import type { CountedStore } from "../store/counted-store.ts";
import type { Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";
import { Causes } from "./causes.ts";
import { HeldMessages } from "./held-messages.ts";
import { HintGathering } from "./hints.ts";
import { LOST_AFTER_MS, retire } from "./housekeeping.ts";
import { JobRemovals } from "./job-removals.ts";
import { Lanes } from "./lanes.ts";
import { Leases } from "./leases.ts";
import { PassHints } from "./pass-hints.ts";
import { recordArrival } from "./probes.ts";
import { distribute, publish } from "./publish.ts";
import { SignalGathering } from "./signal-gathering.ts";
import { fanOut, react } from "./signals.ts";
import { StartOrder } from "./start-order.ts";
import { survey } from "./survey.ts";
import { planSweep } from "./sweep.ts";

/** Below the ten deliveries after which Service Bus would dead-letter a message without ending its operation. */
const MAX_DELIVERIES = 8;
/** These quick retries end before the job counts as lost. From then on, the housekeeping tick resends it. */
const QUICK_RETRIES = 4;
const QUICK_BACKOFF: Backoff = { firstMs: 500, longestMs: 4000 };
/** With this many calls to the store under way, further jobs would only make each of them slower. */
const BUSY_STORE_CALLS = 64;

const Message = z.object({
  job: z.string().regex(/^due![\w!-]{1,100}$/),
  lane: z.string().optional(),
  urgent: z.boolean().optional(),
  attempt: z.int().nonnegative().optional(),
  copy: z.string().optional(),
});

const COMPLETE: Settlement = { kind: "complete" };

/** Handles messages of the `work` queue. */
export class Worker {
  readonly #core: Core;
  readonly #passes: PassQueue;
  readonly #lanes: Lanes;
  readonly #workload: Workload;
  readonly #starts: StartOrder;
  readonly #signals: SignalGathering;
  readonly #headStarts: HeadStarts;
  readonly #leases: Leases;
  readonly #hints: HintGathering;
  readonly #passHints: PassHints;
  readonly #removals: JobRemovals;
  readonly #held = new HeldMessages();
  readonly #causes = new Causes();
  /** By key, the jobs that are running or are about to. */
  readonly #inHand = new Map<string, Promise<unknown>>();
  /** The jobs for which this process has scheduled a message that is not yet due, and which copy that is. */
  readonly #scheduled = new LRUCache<string, { copy: string; dueAt: number }>({
    maxSize: 10_000,
    sizeCalculation: () => 1,
  });

  constructor(core: Core, store: CountedStore, headStarts: HeadStarts) {
    this.#core = core;
    this.#workload = new Workload(core.runtime);
    this.#lanes = new Lanes(core.runtime);
    this.#starts = new StartOrder(
      core.runtime,
      headStarts,
      this.#workload,
      () => store.callsUnderWay >= BUSY_STORE_CALLS,
    );
    const isBusy = (): boolean => this.#starts.isAnyWaiting || this.#workload.isMoving;
    this.#signals = new SignalGathering(core.runtime, isBusy, async (jobs) =>
      this.#followWith(jobs, await fanOut(core, jobs)),
    );
    this.#headStarts = headStarts;
    this.#leases = new Leases(core);
    this.#hints = new HintGathering(core.runtime);
    this.#passHints = new PassHints(core, isBusy);
    this.#passes = new PassQueue(core);
    this.#removals = new JobRemovals(core.runtime, core.store);
  }

  async handle({ body, deliveryCount }: ReceivedMessage): Promise<Settlement> {
    const message = Message.safeParse(body).data;
    if (!message) return { kind: "deadLetter", reason: "MalformedMessage", description: "It names no job." };
    const { job, lane } = message;
    // Dropping a duplicate is safe: should this process die, the job's row is still there to be resent.
    if (this.#inHand.has(job)) return COMPLETE;
    const deferMs = this.#lanes.enter(message);
    if (deferMs !== undefined) return this.#putOff(message, deferMs);

    const ended = this.#starts
      .run(message, () => this.#attempt(message, deliveryCount))
      .finally(() => {
        this.#inHand.delete(job);
        this.#lanes.leave(lane, job);
      });
    this.#inHand.set(job, ended);
    return this.#held.hold(ended);
  }

  /** A job may outlast its message, so a host that stops waits for this as well as for the queue. */
  async idle(): Promise<void> {
    while (this.#inHand.size > 0) await Promise.allSettled(this.#inHand.values());
  }

  async #attempt(message: WorkMessage, deliveryCount: number): Promise<Settlement> {
    const { attempt = 0 } = message;
    let job: Job | undefined;
    try {
      job = this.#core.outbox.justStored.take(message.job) ?? (await this.#core.loader.get<Job>(message.job))?.value;
      if (!job) return COMPLETE;
      if (deliveryCount > MAX_DELIVERIES) return await this.#poison(job, `It was delivered ${deliveryCount} times.`);
      // A message that comes again has lost its receiver, so that one's lease means nothing.
      const mayBeResent = deliveryCount === 1 && attempt === 0 && this.#isOverdue(job);
      if (mayBeResent && (await this.#leases.isHeldElsewhere(job))) return COMPLETE;
      await this.#runLeased(job);
      return COMPLETE;
    } catch (thrown) {
      const error = asFleetsyncError(thrown);
      this.#core.log.warn("A job failed.", { job: message.job, attempt, correlationId: job?.correlationId, error });
      const hopeless = !error.transient || (error.status === 500 && attempt >= QUICK_RETRIES);
      if (job && hopeless) return this.#poison(job, error.message);
      if (attempt >= QUICK_RETRIES) return COMPLETE;
      return this.#putOff({ ...message, attempt: attempt + 1 }, backoffMs(QUICK_BACKOFF, attempt));
    }
  }

  #isOverdue({ dueAtMs }: Job): boolean {
    return this.#core.runtime.nowMs() - dueAtMs > LOST_AFTER_MS;
  }

  #runLeased(job: Job): Promise<void> {
    return this.#leases.holdDuring(job, () => this.#run(job));
  }

  async #run(job: Job): Promise<void> {
    const core = this.#core;
    switch (job.kind) {
      case "signal":
        return job.isHint ? this.#actOnHint(job) : this.#signals.add(job);
      case "sweep":
        return planSweep(core, job);
      case "publish":
        return this.#finish(job, { next: await publish(core, job) });
      case "distribute":
        return distribute(core, job);
      case "wake":
        await this.#passes.run(wakeRequests(job), this.#group(job));
        return this.#finish(job);
      case "react":
        return this.#finish(job, { writes: await react(this.#passes, job, this.#group(job)) });
      case "survey":
        return this.#finish(job, { writes: await survey(core, this.#passes, job, this.#group(job)) });
      case "review":
        return this.#finish(job, { next: await this.#passHints.review(job) });
      case "probe":
        await recordArrival(core, job);
        return this.#finish(job);
      case "retire":
        await retire(core);
        return this.#finish(job);
      default:
        throw new FleetsyncError("UnknownJob", { problem: "The job is of a kind that this release does not know." });
    }
  }

  async #actOnHint(job: Job<"signal">): Promise<void> {
    const wasOwnWork = await this.#hints.actOn(job.topic, async () => {
      // It may stand for later hints too, so it must share no read that began before now.
      const cause = this.#core.runtime.randomUuid();
      await this.#signals.add({ ...job, cause });
    });
    if (!wasOwnWork) await this.#finish(job);
  }

  /** A lone job's lone successor is carried out at once, under that job's row, which saves it a commit and a message. */
  async #followWith(done: readonly Job[], next: readonly Job[]): Promise<void> {
    const key = done.length === 1 ? done[0]?.key : undefined;
    const first = next.length === 1 ? next[0] : undefined;
    if (!key || !first || this.#lanes.enter({ ...first, job: key }) !== undefined) {
      return this.#core.outbox.enqueue(
        next,
        done.map((job) => ({ kind: "delete", key: job.key })),
      );
    }
    try {
      await this.#run({ ...first, key });
    } finally {
      this.#lanes.leave(first.lane, key);
    }
  }

  #group(job: Job): PassGroup {
    const now = this.#core.runtime.monotonicMs();
    return {
      batch: new CommitBatch(this.#core, job, this.#workload),
      correlationId: job.correlationId,
      hint: (hint, correlationId) => this.#passHints.give(hint, correlationId),
      yieldsTo: job.urgent ? undefined : this.#headStarts,
      causeSeenAt: "cause" in job ? this.#causes.firstSeen(job.cause, now) : now,
    };
  }

  /** Deletes the job's row, after storing what it has led to. */
  #finish({ key }: Job, { next = [], writes = [] }: { next?: Job[]; writes?: Write[] } = {}): Promise<void> {
    if (next.length + writes.length === 0) return this.#removals.remove(key);
    return this.#core.outbox.enqueue(next, [...writes, { kind: "delete", key }]);
  }

  /** One copy of a message is enough. Were each put off, resends and repeats would pile up behind a slow lane. */
  async #putOff(message: WorkMessage, delayMs: number): Promise<Settlement> {
    const { runtime } = this.#core;
    const scheduled = this.#scheduled.get(message.job);
    if (scheduled && scheduled.dueAt > runtime.monotonicMs() && scheduled.copy !== message.copy) return COMPLETE;
    const body = { ...message, copy: runtime.randomUuid() };
    this.#scheduled.set(body.job, { copy: body.copy, dueAt: runtime.monotonicMs() + delayMs });
    await this.#core.queue
      .send([{ body, notBeforeMs: Math.ceil(runtime.nowMs() + delayMs) }])
      .catch((error: unknown) => {
        this.#core.log.warn("Work could not be put off; it will be sent again.", { job: body.job, error });
      });
    return COMPLETE;
  }

  /** Gives a job up, and fails the operations that waited for it. The sweep still looks after their resources. */
  async #poison(job: Job, why: string): Promise<Settlement> {
    const error = new FleetsyncError("WorkAbandoned", {
      problem: `The work could not be carried out, and its message was dead-lettered. ${why}`,
      remedy: "Look in the service log for the correlation id, then send the request again.",
    });
    this.#core.log.error("A job was given up.", { job: job.key, correlationId: job.correlationId, error });
    if (job.kind === "wake") await this.#passes.run(wakeRequests(job, error), this.#group(job));
    // Summaries rely on signals, so after a lost one the next sweep must read every record.
    const isSignal = job.kind === "signal" || job.kind === "react";
    await this.#finish(job, { writes: isSignal ? [{ kind: "delete", key: keys.spotCheck }] : [] });
    return { kind: "deadLetter", reason: error.code, description: error.message };
  }
}

function wakeRequests({ targets, correlationIds, dueAtMs }: Job<"wake">, failWith?: FleetsyncError): PassRequest[] {
  return targets.map((key) => ({
    key,
    correlationId: correlationIds?.[key],
    failWith,
    wanted: (record) => record?.wakeAtMs === dueAtMs,
  }));
}
