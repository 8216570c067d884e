// What `/inventory/versions` takes and gives.
import { z } from "zod";
import { vaultName } from "../../framework/fields.ts";

const Use = z.object({
  id: z.string().describe("What a dismissal names."),
  code: z.enum(["Held", "Pinned", "RollbackTarget", "WorkloadNotRolled", "Delivering", "NotSeen", "LeftBehind"]),
  message: z.string(),
  resourceId: z.string().describe("The sync or the placement."),
  clusterId: z.string().optional(),
  clusterName: z.string().optional(),
  namespace: z.string().optional(),
  name: z.string().optional().describe("The Secret's name, or the Variable's path."),
  dismissible: z.boolean().describe("fleetsync cannot find out, so an Owner may declare that it has ended."),
});
export type Use = z.output<typeof Use>;

export const VersionReport = z.object({
  vault: z.string(),
  name: z.string(),
  version: z.string(),
  state: z.enum(["InUse", "Retired"]),
  retiredAt: z.iso.datetime().optional(),
  useCount: z.int().describe("In the whole installation."),
  hiddenCount: z.int().describe("How many of those the caller may not read."),
  uses: z.array(Use).describe("The first of those that the caller may read."),
  mayDismiss: z.boolean().describe("Whether the caller is an Owner."),
  warnings: z.array(z.object({ code: z.string(), message: z.string() })).describe("What the answer does not cover."),
});
export type VersionReport = z.output<typeof VersionReport>;

const object = z.string().regex(/^[A-Za-z0-9-]{1,127}$/, "must be a vault secret's name: letters, digits and hyphens");
const version = z
  .string()
  .regex(/^[A-Za-z0-9]{1,64}$/, "must be a version's id: letters and digits")
  .describe("Its id, or at least the first 7 characters.");

export const VersionQuery = z.object({ vault: vaultName, object, version: version.optional() });
export type VersionQuery = z.output<typeof VersionQuery>;

export const Dismissal = z.strictObject({
  vault: vaultName,
  object,
  version,
  uses: z.array(z.string().max(200)).min(1).max(200).describe("Their ids."),
});
export type Dismissal = z.output<typeof Dismissal>;
