import { detectDriftByListing } from "../../clusters/drift.ts";
import { listMarks } from "../../clusters/nomad/mark-variable.ts";
import { mayOwnObject } from "../../clusters/ownership/nomad-claim.ts";
import type { Resource, DriftReport } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { JobStub } from "../../providers/nomad/jobs.ts";
import { jobspecHashOf } from "./comparison.ts";
import { hasRunToEnd } from "./health.ts";
import { markLocationOf, namespaceIn } from "./ownership.ts";
import type { JobPlan, JobState } from "./schema.ts";

/** The drift check for the jobs of one cluster: one list of them and one of their marks, compared by index. */
export function detectJobDrift<R extends Resource<unknown, JobState>>(
  resources: readonly R[],
  context: ResourceContext,
  planOf: (resource: R) => JobPlan,
): Promise<DriftReport<R>> {
  const relevant = resources.filter(({ deleting, state }) => !deleting || state?.identity);
  const clusterId = relevant[0] && planOf(relevant[0]).clusterId;
  return detectDriftByListing(relevant, { clusterId, context }, async (host) => {
    const stubs = await host.client.list<JobStub>({
      what: "list its jobs",
      path: "/v1/jobs",
      query: { namespace: "*" },
    });
    const listed = new Map(stubs.map((stub) => [`${stub.Namespace}/${stub.ID}`, stub]));
    const markIndexOf = await listMarks(host, "*");
    return (resource) => {
      const { deleting, state } = resource;
      const plan = planOf(resource);
      const last = state?.delivered;
      const markIndex = markIndexOf(markLocationOf(plan, namespaceIn(state) ?? ""));
      if (deleting) return mayOwnObject(state) || markIndex !== undefined;
      if (last?.revision !== jobspecHashOf(plan.properties) || markIndex !== state?.mark?.modifyIndex) return true;
      const stub = listed.get(last.key);
      // A job from stored format 1 gets one pass, which records what that format lacks and registers nothing.
      return (stub?.JobModifyIndex !== last.jobModifyIndex || !last.counts) && !hasRunToEnd(last, stub);
    };
  });
}
