import { z } from "zod";
import { dnsSubdomain } from "../../framework/fields.ts";

const MAX_WORKLOADS = 50;

const jobId = z.string().regex(/^\w[^\s/\p{Cc}]{0,252}$/u, "must be a job's id, with no space and no '/'");

const WorkloadRef = z
  .strictObject({ kind: z.enum(["Deployment", "StatefulSet", "DaemonSet", "Job"]), name: z.string() })
  .superRefine(({ kind, name }, context) => {
    const issue = (kind === "Job" ? jobId : dnsSubdomain).safeParse(name).error?.issues[0];
    if (issue) context.addIssue({ code: "custom", path: ["name"], message: issue.message });
  });

/** A workload in the namespace of whatever names it. `Job` is Nomad's. */
export type WorkloadRef = z.output<typeof WorkloadRef>;

export const workloadRefs = z
  .array(z.unknown())
  .max(MAX_WORKLOADS)
  .pipe(z.array(WorkloadRef))
  .refine((refs) => new Set(refs.map(labelOf)).size === refs.length, "must not name a workload twice");

/** Such as `Deployment/api`. */
export function labelOf({ kind, name }: WorkloadRef): string {
  return `${kind}/${name}`;
}

/** `waitingFor` completes "waiting for ...", and `problem` is a sentence. */
export type Health =
  | { state: "healthy" }
  | { state: "progressing"; waitingFor: string }
  | { state: "failed"; problem: string }
  | { state: "missing"; problem: string };

export interface ObservedWorkload {
  /** What the last restart wrote. */
  stamp: string | undefined;
  /** Rolls the workload by writing another stamp. Resolves to false, with nothing done, if it has changed since. */
  restart(stamp: string): Promise<boolean>;
}

export interface Workload {
  readonly ref: WorkloadRef;
  /** Such as `Deployment 'shop/api' in the cluster 'east'`. */
  readonly description: string;
  /** Resolves to nothing when there is no such workload. */
  read(): Promise<ObservedWorkload | undefined>;
  /** Whether the workload's present version is running. It throws only when the cluster cannot tell. */
  health(): Promise<Health>;
}

export function missingWorkload(description: string): Health & { state: "missing" } {
  return { state: "missing", problem: `There is no ${description}.` };
}
