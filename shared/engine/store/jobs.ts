import { randomUUID } from "node:crypto";
import { keys } from "./keys.ts";
import type { OutgoingMessage } from "../contract/backend-ports.ts";
import type { WatchRow } from "./records.ts";

/** `cause` is shared by all the jobs that one event or one sweep leads to, and lets them share vault reads. */
export type Task =
  /** A pass for each record whose `wakeAtMs` is still this job's time. */
  | { kind: "wake"; targets: string[] }
  /** Finds one page of a topic's watchers. */
  | { kind: "signal"; topic: string; cause: string; after?: string }
  /** A pass for each of those watchers. */
  | { kind: "react"; topic: string; cause: string; targets: (WatchRow & { row: string })[] }
  /** Finds one page of all resources. */
  | { kind: "sweep"; cause: string; after?: string }
  /** Looks those over, and gives a pass to each that needs one. */
  | { kind: "survey"; cause: string; targets: string[] }
  | { kind: "publish"; sink: string; row: string; attempts: number }
  /** Removes what is past retention. */
  | { kind: "retire" };

/** Work that is due. Its row is the durable fact, and is deleted once the work is done. */
export type Job<Kind extends Task["kind"] = Task["kind"]> = Extract<Task, { kind: Kind }> & {
  key: string;
  dueAtMs: number;
  lane?: string;
  correlationId: string;
};

export function newJob(task: Task, meta: { correlationId: string; dueAtMs?: number; lane?: string }): Job {
  const { correlationId, dueAtMs = Date.now(), lane } = meta;
  return { ...task, key: keys.job(dueAtMs, randomUUID()), dueAtMs, lane, correlationId };
}

export function signalJob(topic: string, correlationId: string): Job {
  return newJob({ kind: "signal", topic: topic.toLowerCase(), cause: randomUUID() }, { correlationId });
}

export function messageFor({ key, lane, dueAtMs }: Job): OutgoingMessage {
  return { body: { job: key, lane }, notBeforeMs: dueAtMs > Date.now() ? dueAtMs : undefined };
}
