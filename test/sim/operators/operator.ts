import type { Request } from "../../promises/history.ts";
import type { Violation } from "../../promises/violation.ts";
import type { Answer } from "../world/client.ts";
import type { Simulation } from "../world/simulation.ts";

/** Whoever looks after one resource, and knows what should have become of it. */
export interface Operator {
  /** Does one thing, chosen by chance. Calls may overlap, as two people's requests do. */
  act(): Promise<unknown>;
  /** Undoes what was done to see it fail, such as a bad value or a stop, so that all can end well. */
  mend(): Promise<unknown>;
  /** What has yet to settle. After `mend`, `isFinal` also asks that all has reached its newest state. */
  unsettled(isFinal: boolean): Promise<Violation[]>;
}

/** Sends a request, and keeps it in the history. */
export async function recorded<Body>(
  sim: Simulation,
  about: Omit<Request, "sentMs" | "outcome">,
  send: () => Promise<Answer<Body>>,
): Promise<Answer<Body> & { request: Request }> {
  const request: Request = { ...about, sentMs: sim.nowMs, outcome: "unknown" };
  sim.history.requests.push(request);
  const answer = await send();
  request.outcome = answer.outcome;
  request.operationId = (answer.body as any)?.operation?.id;
  return { ...answer, request };
}

/** Sends a request again until it is known whether it took effect. */
export async function insisting<Sent extends Answer>(send: () => Promise<Sent>): Promise<Sent> {
  for (;;) {
    const answer = await send();
    if (answer.outcome !== "unknown") return answer;
  }
}

/** Runs tasks one after another, so that an owner's PUTs and deletes have an order. */
export function oneAtATime() {
  let last: Promise<unknown> = Promise.resolve();
  return <Result>(task: () => Promise<Result>) => (last = last.then(task)) as Promise<Result>;
}
