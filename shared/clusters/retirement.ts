import { getPath } from "../common/json.ts";
import type { Outcome, Resource } from "../engine/index.ts";
import { placeOf, type ResourcePass } from "../framework/define.ts";

const LONGEST_POLL_MS = 10_000;
/** Where each kind of delivery says what its object is called in the cluster. Without one, it has the resource's name. */
const NAME_FIELDS = ["targetName", "properties.targetName", "properties.path", "properties.nomadName"];

/**
 * The delete of a cluster's registration, of any kind. Its credential goes with it, so it first waits for the removals
 * that still need that. Nothing refers to the cluster by now, so those are the targets of placements that it has left,
 * and what forced deletes could not remove.
 */
export async function retireCluster<State>(
  registration: Resource<unknown, State>,
  pass: ResourcePass<State>,
): Promise<Outcome<State>> {
  if (registration.goneAtMs !== undefined) return { kind: "done" };
  const awaitedRemovals = (await pass.store.inLane(placeOf(registration).lane))
    .filter(({ type, goneAtMs, problem }) => type !== registration.type && (goneAtMs === undefined || problem))
    .map((resource) => ({ resource, name: objectNameOf(resource) }));
  const [first, ...others] = awaitedRemovals.toSorted(
    (a, b) => Number(!a.resource.problem) - Number(!b.resource.problem),
  );
  if (!first) return { kind: "done" };
  const { place, problem } = first.resource;
  const object = [place?.group, first.name].filter(Boolean).join("/");
  const why = problem ? ` (${problem.message})` : "";
  const more = others.length > 0 ? `, and of ${others.length} more` : "";
  const waitingFor = `the removal of '${object}'${why}${more}; forceDelete=true ends the wait`;
  return { kind: "again", afterMs: LONGEST_POLL_MS, waitingFor, awaitedRemovals };
}

function objectNameOf({ spec, name }: Resource<unknown>): string {
  return NAME_FIELDS.map((field) => getPath(spec, field)).find((value) => typeof value === "string") ?? name;
}
