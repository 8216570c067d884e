import { z } from "zod";
import { mergePatch } from "../../../common/json.ts";
import { plainName } from "../../../clusters/nomad/names.ts";
import { defineNomadObject } from "../children/define-object.ts";
import { duration, filledIn } from "../../../delivery/nomad-object/wire.ts";
import { description, textMap, word, words } from "./fields.ts";

const schedulerAlgorithm = z.enum(["binpack", "spread"]);
const choice = z.strictObject({ default: filledIn(word), allowed: words, denied: words }).optional();

export const namespaces = defineNomadObject({
  collection: "namespaces",
  noun: "namespace",
  name: plainName,
  fields: {
    description,
    meta: textMap.optional(),
    quota: plainName.optional(),
    capabilities: z
      .strictObject({
        enabledTaskDrivers: words,
        disabledTaskDrivers: words,
        enabledNetworkModes: words,
        disabledNetworkModes: words,
      })
      .optional(),
    nodePoolConfiguration: choice,
    vaultConfiguration: choice,
    consulConfiguration: choice,
    requiredExtraClaims: textMap.optional(),
    optionalExtraClaims: textMap.optional(),
  },
  list: { path: "/v1/namespaces" },
  path: "/v1/namespace",
});

export const nodePools = defineNomadObject({
  collection: "nodePools",
  noun: "node pool",
  name: z
    .string()
    .regex(/^[\w-]{1,128}$/, "must be 1 to 128 letters, digits, - and _")
    .refine((name) => name !== "default" && name !== "all", "must not be default or all, which Nomad keeps to itself"),
  fields: {
    description,
    meta: textMap.optional(),
    nodeIdentityTtl: filledIn(duration),
    schedulerConfiguration: z
      .strictObject({ schedulerAlgorithm, memoryOversubscriptionEnabled: z.boolean() })
      .partial()
      .optional(),
  },
  list: { path: "/v1/node/pools" },
  path: "/v1/node/pool",
});

const setting = filledIn(z.boolean());

export const schedulerConfigs = defineNomadObject({
  collection: "schedulerConfigs",
  noun: "scheduler configuration",
  name: z.string().regex(/^default$/, "must be 'default', since a cluster has one scheduler configuration"),
  fields: {
    schedulerAlgorithm: filledIn(schedulerAlgorithm),
    memoryOversubscriptionEnabled: setting,
    rejectJobRegistration: setting,
    pauseEvalBroker: setting,
    nodeLimitForFeasibilityChecks: filledIn(z.int().min(0)),
    preemptionConfig: z
      .strictObject({
        systemSchedulerEnabled: setting,
        sysBatchSchedulerEnabled: setting,
        batchSchedulerEnabled: setting,
        serviceSchedulerEnabled: setting,
      })
      .optional(),
  },
  path: "/v1/operator/scheduler/configuration",
  unwrap: (reply) => reply.SchedulerConfig,
  // Nomad replaces the whole configuration, which would turn off every setting that was left out.
  write: ({ Name, ...body }, live, path) => ({ path, query: { cas: live?.ModifyIndex }, body: mergePatch(live, body) }),
});
