// The engine's contract with this service's ports filled in. Resource types and deliveries are written against these.

import { FleetsyncError } from "../common/errors.ts";
import type { Action, Context, Controller, OwnedType, Pass, Place, Resource, ResourceType } from "../engine/index.ts";
import type { Ports } from "../providers/ports.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** The api-version of fleetsync's own types. */
export const OWN_API_VERSION = "2026-12-01";

export type ResourceContext = Context<Ports>;
export type ResourcePass<State> = Pass<Ports, State>;

/** Infers a type's spec from its schema and its state from its reconciler. It registers nothing. */
export function defineResourceType<Spec, State = undefined>(type: ResourceType<Spec, State, Ports>): ResourceType {
  return type as ResourceType;
}

/** Infers an action's input from its schema. */
export function defineAction<Spec, State, Input>(
  action: Action<Spec, State, Ports, Input>,
): Action<Spec, State, Ports> {
  return action;
}

export function placeOf({ place, id }: Resource<unknown>): Place {
  if (place) return place;
  throw new FleetsyncError("InternalServerError", { problem: `'${id}' was stored without its cluster.`, status: 500 });
}

/** Makes something, such as a cache of listings, once for each running service, on first use. */
export function perService<Value>(make: (runtime: Runtime) => Value): (context: ResourceContext) => Value {
  const made = new WeakMap<Ports, Value>();
  return ({ ports, runtime }) => {
    const value = made.get(ports) ?? make(runtime);
    made.set(ports, value);
    return value;
  };
}

export function defineOwnedType<Spec, State>(type: string, controller: Controller<Spec, State, Ports>): OwnedType {
  return { type, controller } as OwnedType;
}
