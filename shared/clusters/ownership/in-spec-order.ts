// Runs the passes of a resource that has no revisions under its `SpecOrder`, and keeps that order's state.

import { asFleetsyncError } from "../../common/errors.ts";
import type { Outcome, Resource } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { SpecOrder, type SpecOrderState } from "./spec-order.ts";

export interface SpecOrdered {
  specOrder?: SpecOrderState;
}

/** `state` is the resource's, brought up to date. Whatever the work saves on its way must build on it. */
type Work<State> = (order: SpecOrder, state: State) => Promise<Outcome<State>>;

export function specOrderOf(resource: Resource<unknown, SpecOrdered>): SpecOrder {
  return new SpecOrder(resource, resource.state?.specOrder);
}

/** Does no work with a spec that is known to be outdated. `description` names what the resource keeps. */
export function reconcileInSpecOrder<State extends SpecOrdered>(
  resource: Resource<unknown, State>,
  { description, pass }: { description: string; pass: ResourcePass<State> },
  reconcile: Work<State>,
): Promise<Outcome<State>> {
  return inSpecOrder(resource, async (order, state) => {
    order.checkNotOutdated(description);
    // A spec that was sent again has ended the error for good, whatever becomes of this pass.
    if (order.state !== resource.state?.specOrder) await pass.save({ state });
    return reconcile(order, state);
  });
}

/** Every field of `State` must be optional. */
export async function inSpecOrder<State extends SpecOrdered>(
  resource: Resource<unknown, State>,
  work: Work<State>,
): Promise<Outcome<State>> {
  const order = specOrderOf(resource);
  const before = { ...resource.state, specOrder: order.state } as State;
  const outcome = await work(order, before).catch((error: unknown): Outcome<State> => ({
    kind: "failed",
    error: asFleetsyncError(error),
  }));
  // With no state of its own, an outcome keeps the one that the work may have saved.
  if (!outcome.state && order.state === before.specOrder) return outcome;
  return { ...outcome, state: { ...(outcome.state ?? before), specOrder: order.state } };
}
