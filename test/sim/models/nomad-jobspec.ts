// How Nomad reads and compares jobspecs. Of its many defaults, only those that fleetsync reads are filled in.
import { isObject, sameJson, unlessEmpty, type Json } from "./json.ts";
import type { Job } from "./nomad-state.ts";
import { NotModelled } from "./wire.ts";

/** A job that was read may be sent back with these, and they are ignored. */
const SERVER_FIELDS = ["Status", "Version", "CreateIndex", "ModifyIndex", "JobModifyIndex"] as const;

export type Jobspec = Pick<Job, "ID" | "Namespace" | "Type" | "Stop" | "Meta" | "TaskGroups"> & Json;

export function canonicalize(sent: Json, namespace: string): Jobspec {
  const Type = sent.Type ?? "service";
  if (sent.Periodic || sent.ParameterizedJob) throw new NotModelled("a periodic or parameterized job");
  if (Type !== "service" && Type !== "batch") throw new NotModelled(`a ${Type} job`);
  const spec: Jobspec = {
    ...sent,
    ...{ ID: sent.ID, Name: sent.Name ?? sent.ID, Namespace: namespace, Type, Stop: sent.Stop ?? false },
    ...{ Meta: unlessEmpty(sent.Meta) ?? null, Periodic: null, ParameterizedJob: null },
    TaskGroups: (sent.TaskGroups ?? []).map(canonicalGroup),
  };
  for (const field of SERVER_FIELDS) delete spec[field];
  return spec;
}

function canonicalGroup(group: Json): Json {
  const Count = group.Count ?? group.Scaling?.Min ?? 1;
  return { ...group, Count, ...(group.Scaling && { Scaling: { ...group.Scaling, Min: group.Scaling.Min ?? Count } }) };
}

export function specOf(job: Job): Jobspec {
  return canonicalize(job, job.Namespace);
}

interface Difference {
  Type: "Added" | "Deleted" | "Edited" | "None";
  Name: string;
}

function compare(Name: string, old: unknown, next: unknown): Difference {
  if (sameJson(old ?? undefined, next ?? undefined)) return { Type: "None", Name };
  if (old === undefined || old === null) return { Type: "Added", Name };
  return { Type: next === undefined || next === null ? "Deleted" : "Edited", Name };
}

const keysOf = (a: Json, b: Json): string[] => [...new Set([...Object.keys(a), ...Object.keys(b)])].sort();
const isChange = ({ Type }: Difference): boolean => Type !== "None";

/** A plan's `Diff`, without what lies inside a block or a group. Unchanged groups are listed, and unchanged fields not. */
export function diff(old: Jobspec | undefined, next: Jobspec) {
  const [before, after] = [flatten(old), flatten(next)];
  const changed = keysOf(before, after)
    .map((key) => compare(key, before[key], after[key]))
    .filter(isChange);
  const isBlock = ({ Name }: Difference) =>
    isObject(before[Name] ?? after[Name]) || Array.isArray(before[Name] ?? after[Name]);
  const [oldGroups, newGroups] = [groupsOf(old), groupsOf(next)];
  const groups = keysOf(oldGroups, newGroups).map((name) => compare(name, oldGroups[name], newGroups[name]));
  const isEdited = changed.length > 0 || groups.some(isChange);
  return {
    Type: old ? (isEdited ? "Edited" : "None") : "Added",
    ID: next.ID,
    Fields: unlessEmpty(changed.filter((each) => !isBlock(each))) ?? null,
    Objects: unlessEmpty(changed.filter(isBlock)) ?? null,
    TaskGroups: unlessEmpty(groups) ?? null,
  };
}

/** Nomad's plan finds even an unchanged `scaling` block edited, and names nothing in it. */
export function planned(old: Jobspec | undefined, next: Jobspec) {
  const difference = diff(old, next);
  const Objects = [{ Type: "Edited", Name: "Scaling", Fields: null, Objects: null }];
  const isScalable = ({ Type, Name }: Difference) => Type === "None" && groupsOf(next)[Name].Scaling;
  if (!difference.TaskGroups?.some(isScalable)) return difference;
  const TaskGroups = difference.TaskGroups.map((group) =>
    isScalable(group) ? { ...group, Type: "Edited", Objects } : group,
  );
  return { ...difference, Type: "Edited", TaskGroups };
}

function flatten(spec: Jobspec | undefined): Json {
  if (!spec) return {};
  const { ID, TaskGroups, Meta, ...fields } = spec;
  return {
    ...fields,
    ...Object.fromEntries(Object.entries(Meta ?? {}).map(([key, value]) => [`Meta[${key}]`, value])),
  };
}

function groupsOf(spec: Jobspec | undefined): Json {
  return Object.fromEntries(spec?.TaskGroups.map((group) => [group.Name, group]) ?? []);
}
