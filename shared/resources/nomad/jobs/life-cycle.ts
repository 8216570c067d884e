// All that a resource which keeps a job needs: a Nomad cluster's `jobs`, and a placement's deliveries.
export { jobHealth } from "./present-health.ts";
export { reconcileJob } from "./reconcile.ts";
export { removeJob } from "./remove.ts";
export { surveyJobs } from "./survey.ts";
export { whatIfJob } from "./what-if.ts";
