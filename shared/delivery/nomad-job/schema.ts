import { z } from "zod";
import type { MarkedState } from "../../clusters/nomad/mark-variable.ts";
import type { ErrorCode } from "../../common/error-codes.ts";
import { nomadNameField, plainName } from "../../clusters/nomad/names.ts";
import type { Owner } from "../../clusters/ownership/marks.ts";
import type { NomadOwnership } from "../../clusters/ownership/nomad-claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import { adopt, deletionPolicy } from "../../framework/fields.ts";

export const JobSource = z.strictObject({
  jobspec: z
    .union([z.string().min(1), z.record(z.string(), z.unknown())], "must be a job in HCL or JSON")
    .describe("HCL, or Nomad's JSON as text or as an object."),
  variables: z
    .record(z.string().regex(/^[A-Za-z_][\w-]{0,127}$/, "must be an HCL variable's name"), z.unknown())
    .refine((all) => Object.keys(all).length <= 500, "must have at most 500 entries")
    .optional()
    .describe("Values for the HCL's variables. They become part of the job, so they are not for secrets."),
  namespace: plainName.optional().describe("Default: the jobspec's, or else default."),
});
export type JobSource = z.output<typeof JobSource>;

export const JobProperties = JobSource.extend({
  detach: z.boolean().default(false).describe("End the operation at registration, without waiting for health."),
  purgeOnDelete: z.boolean().default(false).describe("Have Nomad forget the job, and not only stop it."),
  adopt,
  deletionPolicy,
  nomadName: nomadNameField(
    z
      .string()
      .regex(/^(?!\.\.?$)[^\s/\p{Cc}]{1,128}$/u, "must be a job's id: at most 128 characters, with no space or /"),
  ),
});
export type JobProperties = z.output<typeof JobProperties>;

/** One job on one cluster, for any resource that keeps one. */
export interface JobPlan {
  owner: Owner;
  clusterId: string;
  properties: JobProperties;
}

/** A plan that is to be carried out, and not only checked or removed. */
export interface OrderedJobPlan extends JobPlan {
  order: WriteOrder;
}

export type JobHealth =
  | { state: "Healthy"; message: string }
  /**
   * `patient` turns the operation timeout off: Nomad keeps a deadline of its own, or the job is a batch that may take
   * any time.
   */
  | { state: "Progressing"; message: string; patient?: boolean }
  | { state: "Failed"; message: string; code: ErrorCode };

export interface DeliveredJob {
  /** The namespace and the id. */
  key: string;
  namespace: string;
  createIndex: number;
  jobModifyIndex: number;
  version: number;
  /** The `jobspecHashOf` what was registered. */
  revision: string;
  /** It is a batch job, so it is not registered again after Nomad has garbage-collected it. */
  runsOnce: boolean;
  registeredAtMs: number;
  /** Absent in stored format 1. */
  counts?: GroupCount[];
}

export interface GroupCount {
  group: string;
  /** What the jobspec gave. */
  declared?: number;
  /** What the group had when it was last seen. */
  running?: number;
}

/** What a jobspec that calls functions gave when it was parsed. */
export interface ParsedJob {
  /** The `jobspecHashOf` it. */
  revision: string;
  /** The job's JSON, as gzip in base64. */
  packed: string;
}

/**
 * A resource that keeps a job must have these fields at the top of its state, since `findOtherOwner` reads them there.
 */
export interface JobState extends NomadOwnership, MarkedState {
  delivered?: DeliveredJob;
  health?: JobHealth;
  parsed?: ParsedJob;
  /** What a tombstone keeps of its mark, so that the next owner's claim can be later. */
  claimedAtMs?: number;
}
