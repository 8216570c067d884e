import { z } from "zod";
import { plainName } from "../../../clusters/nomad/names.ts";
import { defineNomadObject } from "../children/define-object.ts";
import { filledIn } from "../../../delivery/nomad-object/wire.ts";
import { constraint, description, sourceText, word, words } from "./fields.ts";

/** 0 is no limit, and -1 allows none. */
const limit = z.int().min(-1).optional();

const device = z.strictObject({
  name: word,
  count: filledIn(z.int().min(0)),
  constraints: z.array(constraint).max(100).optional(),
  affinities: z
    .array(constraint.extend({ weight: z.int().min(-100).max(100) }))
    .max(100)
    .optional(),
});

const resourceLimits = {
  cpu: limit,
  cores: limit,
  memoryMb: limit,
  memoryMaxMb: limit,
  secretsMb: limit,
  devices: z.array(device).max(100).optional(),
  numa: z.strictObject({ affinity: filledIn(word), devices: words }).optional(),
  storage: z.strictObject({ variablesMb: limit, hostVolumesMb: limit }).optional(),
};

const regionLimit = z.strictObject({
  ...resourceLimits,
  nodePools: z
    .array(z.strictObject({ nodePool: word, ...resourceLimits }))
    .max(100)
    .optional(),
});

export const quotaSpecifications = defineNomadObject({
  collection: "quotaSpecifications",
  noun: "quota",
  name: plainName,
  fields: {
    description,
    limits: z.array(z.strictObject({ region: word, regionLimit, variablesLimit: filledIn(z.int().min(-1)) })).max(100),
  },
  list: { path: "/v1/quotas" },
  path: "/v1/quota",
});

export const sentinelPolicies = defineNomadObject({
  collection: "sentinelPolicies",
  noun: "Sentinel policy",
  // Nomad counts these among its ACL objects: only a management token may write them.
  writeRight: "own",
  name: plainName,
  fields: {
    description,
    scope: z.enum(["submit-job", "submit-host-volume", "submit-csi-volume"]),
    enforcementLevel: z.enum(["advisory", "soft-mandatory", "hard-mandatory"]),
    policy: sourceText,
  },
  list: { path: "/v1/sentinel/policies" },
  path: "/v1/sentinel/policy",
});
