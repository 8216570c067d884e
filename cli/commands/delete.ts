import { FleetsyncError, hasCode } from "../../shared/common/errors.ts";
import { referencesOf } from "../../shared/engine/index.ts";
import { labelOf, wholeVersion, writtenPart } from "../client/kinds.ts";
import { findOne, readTarget, type Found, type Target } from "../client/lookup.ts";
import { follow, operation, reportProgress, type Pending, type Progress } from "../client/operations.ts";
import { resourcePath, Service } from "../client/service.ts";
import { say, warn } from "../client/terminal.ts";
import { invalidInput } from "../manifests/files.ts";
import { readManifests } from "../manifests/manifest.ts";
import { inBatches } from "../manifests/order.ts";
import { isRefusal } from "../manifests/plan.ts";

export interface DeleteOptions {
  filename?: string[];
  force?: boolean;
  ignoreNotFound?: boolean;
  timeout: number;
}

export async function remove(
  kind: string | undefined,
  name: string | undefined,
  options: DeleteOptions,
): Promise<void> {
  const targets = await targetsOf(kind, name, options);
  const service = new Service();
  const found = (await Promise.all(targets.map((target) => lookUp(service, target, options)))).flat();
  const items = found.map((each) => ({
    ...each,
    references: referencesOf(each.type, writtenPart(each.type, each.shown), each.id),
  }));
  const deadlineMs = Date.now() + options.timeout * 1000;
  for (const batch of inBatches(items).reverse()) {
    const started = (await Promise.all(batch.map((each) => start(service, each, options)))).flat();
    for (const [{ label }, progress] of await follow(started, deadlineMs)) {
      if (reportProgress(label, progress)) say([[`${label} `, { text: "deleted", tone: "good" }]]);
      else fail(options.force ? [] : ["If its cluster is gone for good, --force ends the delete."]);
      if (progress.ended && !progress.error) warn(describeLeftovers(label, progress, options));
    }
  }
}

function describeLeftovers(
  label: string,
  { leftBehind = [], leftBehindCount = 0 }: Progress,
  { force }: DeleteOptions,
): string[] {
  if (leftBehindCount === 0) {
    return force ? [`--force does not wait: what ${label} delivered stays in any cluster that cannot be reached.`] : [];
  }
  const more = leftBehindCount - leftBehind.length;
  return [
    `${label} has left these behind, and nothing looks after them now. Remove them by hand, or rotate their secrets:`,
    ...leftBehind.map(
      ({ namespace, name, error }) => `  ${namespace ? `${namespace}/` : ""}${name}${error ? ` (${error.code})` : ""}`,
    ),
    ...(more > 0 ? [`  and ${more} more`] : []),
  ];
}

function fail(lines: string[]): [] {
  warn(lines);
  process.exitCode = 1;
  return [];
}

async function targetsOf(
  kind: string | undefined,
  name: string | undefined,
  { filename }: DeleteOptions,
): Promise<Target[]> {
  if (filename && !kind) {
    const { manifests, faults } = await readManifests(filename);
    if (faults.length > 0) throw invalidInput(faults);
    return manifests;
  }
  const target = kind && !filename ? readTarget(kind, name) : undefined;
  if (target && (target.id ?? target.name)) return [target];
  throw new FleetsyncError("InvalidInput", {
    problem: "Say what to delete: either a kind and a name, an id, or -f PATH.",
  });
}

async function lookUp(service: Service, target: Target, options: DeleteOptions): Promise<Found[]> {
  try {
    return [await findOne(service, target)];
  } catch (error) {
    if (!hasCode(error, "ResourceNotFound")) throw error;
    return options.ignoreNotFound ? [] : fail([error.message]);
  }
}

async function start(service: Service, { id, type }: Found, { force }: DeleteOptions): Promise<Pending[]> {
  try {
    const path = resourcePath(id.id, wholeVersion(type)) + (force ? "&forceDelete=true" : "");
    const { operationUrl } = await service.call("DELETE", path);
    return operationUrl ? [operation(service, labelOf(id), operationUrl)] : [];
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return fail([`${labelOf(id)} is not deleted: ${error.message}`]);
  }
}
