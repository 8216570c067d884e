import { z } from "zod";
import { nomadNameField } from "../../../clusters/nomad/names.ts";
import type { ObjectKind, ObjectResource, ObjectState } from "../../../delivery/nomad-object/kind.ts";
import {
  reconcileObject,
  removeObject,
  surveyObjects,
  whatIfObject,
} from "../../../delivery/nomad-object/life-cycle.ts";
import type { Action, ResourceType } from "../../../engine/index.ts";
import { defineResourceType } from "../../../framework/define.ts";
import { adopt, deletionPolicy, inProperties } from "../../../framework/fields.ts";
import type { Ports } from "../../../providers/ports.ts";
import { childType, placeInCluster } from "./child.ts";

type Spec = ObjectResource["spec"];

export type ObjectAction = Action<Spec, ObjectState, Ports>;

/** Gives a kind of Nomad object the life cycle that all of them share. */
export function defineNomadObject(kind: ObjectKind, actions?: Record<string, ObjectAction>): ResourceType {
  const properties = z.strictObject({ ...kind.fields, adopt, deletionPolicy, nomadName: nomadNameField(kind.name) });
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
