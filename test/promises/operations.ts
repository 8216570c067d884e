import { isCompletion, type History } from "./history.ts";
import type { Violation } from "./violation.ts";

const ENDINGS: Record<string, string> = { Succeeded: "Success", Failed: "Failure", Canceled: "Cancel" };

/** Every operation has ended, once, and its one event is listed and has reached the topic. */
export function* checkOperations(history: History): Generator<Violation> {
  const { requests, operations, events, topic, backend } = history;
  const completions = events.filter(isCompletion);
  const accepted = requests.flatMap(({ operationId }) => operationId ?? []);
  for (const id of new Set([...accepted, ...Object.keys(operations)])) {
    const { resource, sentMs: atMs } = requests.find(({ operationId }) => operationId === id) ?? {};
    const status = operations[id] ?? "lost";
    const told = completions.filter(({ data }) => data.operationId === id);
    if (!ENDINGS[status]) {
      yield { rule: "ended", resource, atMs, message: `The operation ${id} is ${status}.` };
    } else if (told.length !== 1 || !told[0].type.endsWith(ENDINGS[status])) {
      const message = `The operation ${id} is ${status}, and its events are [${told.map(({ type }) => type)}].`;
      yield { rule: "published", resource, atMs, message };
    }
  }
  for (const { requestId, resource, sentMs: atMs } of requests.filter((each) => each.requestId)) {
    const { length } = completions.filter(({ data }) => data.correlationId === requestId);
    if (length !== 1)
      yield { rule: "ended", resource, atMs, message: `The request ${requestId} ended ${length} times.` };
  }
  const published = new Set(topic.map(({ id }) => id));
  for (const { id, type } of backend === "azure" ? events : []) {
    if (!published.has(id)) yield { rule: "published", message: `The event ${id} (${type}) is not on the topic.` };
  }
}

/** A fault outside may give a 503, but never a 500, and ends no process. */
export function* checkCrashes({ crashes, requests }: History): Generator<Violation> {
  for (const message of crashes) yield { rule: "crash", message };
  for (const { status, verb, resource, sentMs: atMs } of requests) {
    if (status === 500) yield { rule: "crash", resource, atMs, message: `A ${verb} was answered with 500.` };
  }
}
