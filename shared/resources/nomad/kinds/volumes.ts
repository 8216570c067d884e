import { z } from "zod";
import { namespaceField } from "../../../clusters/nomad/names.ts";
import { defineNomadObject } from "../children/define-object.ts";
import type { ObjectKind } from "../../../delivery/nomad-object/kind.ts";
import { filledIn, unchecked } from "../../../delivery/nomad-object/wire.ts";
import { constraint, freeName, textMap, word } from "./fields.ts";

const bytes = z.int().min(0);

const capabilities = (accessModes: [string, ...string[]]): z.ZodArray =>
  z
    .array(z.strictObject({ accessMode: z.enum(accessModes), attachmentMode: z.enum(["file-system", "block-device"]) }))
    .min(1)
    .max(20);

const topologies = z
  .array(z.strictObject({ segments: textMap }))
  .max(100)
  .optional();

const csiFields = {
  namespace: namespaceField,
  name: filledIn(word),
  pluginId: word,
  requestedCapabilities: capabilities([
    "single-node-reader-only",
    "single-node-writer",
    "multi-node-reader-only",
    "multi-node-single-writer",
    "multi-node-multi-writer",
  ]),
  requestedCapacityMin: filledIn(bytes),
  requestedCapacityMax: filledIn(bytes),
  requestedTopologies: z.strictObject({ required: topologies, preferred: topologies }).optional(),
  mountOptions: z.strictObject({ fsType: word.optional(), mountFlags: unchecked(z.array(word).max(100)) }).optional(),
  parameters: filledIn(textMap),
  secrets: unchecked(textMap),
};

const CSI_CREATE_ONLY = ["name", "pluginId", "requestedTopologies", "parameters"] as const;

const csi = {
  noun: "CSI volume",
  name: freeName,
  // Mount flags often hold a password, and Nomad hides them too.
  writeOnly: { secrets: [], "mountOptions.mountFlags": [] },
  list: { path: "/v1/volumes", query: { type: "csi" } },
  path: "/v1/volume/csi",
  keyField: "ID",
  shows: ["externalId", "capacity", "provider", "schedulable"],
} satisfies Partial<ObjectKind>;

export const csiVolumes = defineNomadObject({
  ...csi,
  collection: "csiVolumes",
  fields: { ...csiFields, cloneId: filledIn(word), snapshotId: filledIn(word) },
  createOnly: [...CSI_CREATE_ONLY, "cloneId", "snapshotId"],
  write: (body, live, path) => ({
    method: "PUT",
    path: `${path}/create`,
    body: { Volumes: [{ ...body, Name: live?.Name ?? body.Name }] },
  }),
  removeSuffix: "/delete",
});

export const csiVolumeRegistrations = defineNomadObject({
  ...csi,
  collection: "csiVolumeRegistrations",
  fields: { ...csiFields, externalId: word, context: filledIn(textMap) },
  createOnly: [...CSI_CREATE_ONLY, "externalId"],
  write: (body, live, path) => ({
    method: "PUT",
    path,
    body: { Volumes: [{ ...body, Name: live?.Name ?? body.Name }] },
  }),
});

export const hostVolumes = defineNomadObject({
  collection: "hostVolumes",
  noun: "host volume",
  name: freeName,
  fields: {
    namespace: namespaceField,
    pluginId: filledIn(word),
    nodePool: filledIn(word),
    nodeId: filledIn(word),
    constraints: unchecked(z.array(constraint).max(100)),
    requestedCapacityMinBytes: bytes.optional(),
    requestedCapacityMaxBytes: bytes.optional(),
    requestedCapabilities: capabilities([
      "single-node-reader-only",
      "single-node-writer",
      "single-node-single-writer",
      "single-node-multi-writer",
    ]).default([{ accessMode: "single-node-writer", attachmentMode: "file-system" }]),
    parameters: textMap.optional(),
    hostPath: filledIn(word.describe("Registers this path on the node, in place of creating a volume.")),
    capacityBytes: filledIn(bytes),
  },
  createOnly: ["pluginId", "nodePool", "nodeId", "constraints", "hostPath"],
  list: { path: "/v1/volumes", query: { type: "host" } },
  path: "/v1/volume/host",
  keyField: "ID",
  generatedKey: true,
  nameScope: "nodeId",
  write: (body) => ({
    method: "PUT",
    path: `/v1/volume/host/${body.HostPath ? "register" : "create"}`,
    body: { Volume: body },
  }),
  unwrap: (reply) => reply.Volume,
  awaits: (live) => (live.State === "ready" ? undefined : "the volume's node to report it ready"),
  shows: ["id", "nodeId", "hostPath", "capacityBytes", "state"],
});
