// Nomad's rules for names and paths, as schemas.

import { z } from "zod";

export const NOMAD_CLUSTERS = "FleetSync.Nomad/clusters";

/** The name of a namespace, a policy, a role and the like. */
export const plainName = z.string().regex(/^[A-Za-z0-9-]{1,128}$/, "must be 1 to 128 letters, digits and hyphens");

export const namespaceField = plainName.default("default").describe("The Nomad namespace.");

export const variablePath = z
  .string()
  .regex(/^[A-Za-z0-9_~/-]{1,128}$/, {
    abort: true,
    error: "must be a Nomad Variable's path: only letters, digits, -, _, ~ and /, at most 128 characters",
  })
  .refine((path) => !path.split("/").includes(""), "must not start or end with /, nor have two in a row")
  .refine(
    (path) => !/^nomad(\/|$)/.test(path) || /^nomad\/(jobs(\/|$)|job-templates\/)/.test(path),
    "must not be under nomad/, except in nomad/jobs or nomad/job-templates",
  )
  .refine(
    (path) => !path.startsWith("fleetsync/"),
    "must not be under fleetsync/, where fleetsync records what it owns",
  );

export function nomadNameField(rule: z.ZodString): z.ZodString {
  return rule.describe("Its name in Nomad. Default: the resource's.");
}
