import { z } from "zod";
import type { Action, ResourceType } from "../../../engine/resource-type.ts";
import { defineResourceType } from "../../define.ts";
import { inProperties } from "../../fields.ts";
import type { Ports } from "../../ports.ts";
import { childFields, childType, nomadNameField, placeInCluster } from "../child.ts";
import type { ObjectKind, ObjectResource, ObjectState } from "./kind.ts";
import { reconcileObject, removeObject, surveyObjects, whatIfObject } from "./life-cycle.ts";

type Spec = ObjectResource["spec"];

export type ObjectAction = Action<Spec, ObjectState, Ports>;

/** Gives a kind of Nomad object the life cycle that all of them share. */
export function defineNomadObject(kind: ObjectKind, actions?: Record<string, ObjectAction>): ResourceType {
  const properties = z.strictObject({ ...kind.fields, ...childFields, nomadName: nomadNameField(kind.name) });
  const writeOnly = Object.entries(kind.writeOnly ?? {}).map(([path, destination]): [string, string[]] => [
    `properties.${path}`,
    inProperties(...destination),
  ]);
  return defineResourceType<Spec, ObjectState>({
    ...childType(kind.collection, ["namespace", ...(kind.createOnly ?? [])]),
    name: kind.list ? undefined : kind.name,
    schema: z.strictObject({ properties }),
    writeOnly: Object.fromEntries(writeOnly),
    writeRight: kind.writeRight,
    place: async (draft) => placeInCluster(draft, draft.spec.properties.namespace),
    reconcile: (resource, pass) => reconcileObject(kind, resource, pass),
    remove: (resource, pass) => removeObject(kind, resource, pass),
    survey: (resources, context) => surveyObjects(kind, resources, context),
    whatIf: (draft, context) => whatIfObject(kind, draft, context),
    present({ state: { delivered } = {}, problem }) {
      const { createIndex, modifyIndex, shown } = delivered ?? {};
      return { status: delivered && { ...shown, createIndex, modifyIndex }, lastError: problem };
    },
    actions,
  });
}
