import { PLACEMENTS } from "../../shared/resources/placements/spec/schema.ts";
import { labelOf, problemOf, provisioningState, wholeVersion } from "../client/kinds.ts";
import { follow, operation, reportProgress, type Pending } from "../client/operations.ts";
import { resourcePath, type Service } from "../client/service.ts";
import { say, warn } from "../client/terminal.ts";
import { inBatches, needsAmong } from "./order.ts";
import { isRefusal, type Step } from "./plan.ts";

/** How long a batch may take to settle before the next is sent anyway, so that a dead cluster holds up nothing. */
const GRACE_MS = 5000;

const DONE = { create: "created", update: "updated", none: "unchanged" } as const;

export interface Written {
  /** Whether the service accepted every step. */
  accepted: boolean;
  pending: Map<Step, Pending>;
}

/** Sends what differs, in the order of dependency. What depends on a refused step is left out. */
export async function write(service: Service, steps: readonly Step[]): Promise<Written> {
  const needs = needsAmong(steps);
  const refused = new Set<Step>();
  const pending = new Map<Step, Pending>();

  async function send(step: Step): Promise<string[]> {
    const obstacle = needs(step).find((needed) => refused.has(needed));
    if (step.action !== "none" && obstacle)
      return [`${labelOf(step.id)} is left out, because ${labelOf(obstacle.id)} is.`];
    try {
      const path = resourcePath(step.id.id, step.apiVersion);
      const reply = step.action === "none" ? undefined : await service.call("PUT", path, step.body);
      pending.set(
        step,
        reply?.operationUrl ? operation(service, labelOf(step.id), reply.operationUrl) : standing(service, step),
      );
      return [];
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return step.explain(error.toBody());
    }
  }

  let settling: Pending[] = [];
  for (const batch of inBatches(steps)) {
    if (batch.some(({ action }) => action !== "none")) await follow(settling.splice(0), Date.now() + GRACE_MS);
    const faults = await Promise.all(batch.map(send));
    for (const [index, step] of batch.entries()) {
      if (pending.has(step))
        say([[`${labelOf(step.id)} `, { text: DONE[step.action], tone: step.action === "none" ? "faint" : "good" }]]);
      else refused.add(step);
      warn(faults[index] ?? []);
    }
    settling = [...settling, ...batch.flatMap((step) => (step.action !== "none" && pending.get(step)) || [])];
  }
  return { accepted: refused.size === 0, pending };
}

/** A resource that was not written may still be busy, or have failed, from before. */
function standing(service: Service, step: Step): Pending {
  let fresh = step.live;
  return {
    label: labelOf(step.id),
    async look() {
      const shown = fresh ?? (await service.find(step.id.id, wholeVersion(step.type)));
      fresh = undefined;
      if (!shown) return { ended: true, error: { code: "ResourceNotFound", message: "It was deleted meanwhile." } };
      const state = provisioningState(shown);
      if (state !== "Failed") return { ended: state === "Succeeded" || state === "Canceled" };
      return { ended: true, error: problemOf(shown) ?? { code: state, message: "Its last operation failed." } };
    },
  };
}

/** Waits for the operations and reports the failures. Gives whether there was none, and the placements to follow. */
export async function finish({ pending }: Written, deadlineMs: number): Promise<{ ok: boolean; placements: Step[] }> {
  const outcomes = await follow([...pending.values()], deadlineMs);
  const sound = [...pending].filter(([, each]) => reportProgress(each.label, outcomes.get(each) ?? { ended: false }));
  const placements = sound.map(([step]) => step).filter(({ type }) => type.type === PLACEMENTS);
  return { ok: sound.length === pending.size, placements };
}
