import { createPublicKey } from "node:crypto";
import { createRsaKey } from "../../sandbox/system/tls.ts";
import { shellJob } from "../support/nomad-sites.ts";

/** How to see and touch one child type's objects behind fleetsync's back. */
export interface KindCase {
  collection: string;
  /** It needs Nomad Enterprise or a CSI plugin. */
  standIn?: boolean;
  /** Properties that differ by `n`, which is 1 or 2. */
  properties(name: string, n: number): object;
  /** That `n`, as Nomad's object shows it. */
  version(held: any): number;
  /** An object is at this path, followed by its key. */
  path: string;
  /** Where Nomad chooses the key: the list, and the key's field. */
  listed?: [path: string, keyField: string];
  /** Nomad's object with version 9. */
  edit(held: any): object;
  /** Where and how it is written. Default: a POST to its own path. */
  write?(held: any): [method: string, path: string, body: object];
  removeQuery?: string;
}

const publicKey = createPublicKey(createRsaKey()).export({ type: "spki", format: "pem" }).toString();

export const authMethod = { type: "JWT", maxTokenTtl: "90m", config: { jwtValidationPubKeys: [publicKey] } };

const described = {
  version: (held: any) => Number(held.Description.at(-1)),
  edit: (held: any) => ({ ...held, Description: `${held.Description.slice(0, -1)}9` }),
};

const csi = {
  standIn: true,
  path: "/v1/volume/csi",
  version: (held: any) => held.RequestedCapacityMin,
  edit: (held: any) => ({ ...held, RequestedCapacityMin: 9 }),
  write: (held: any): [string, string, object] => ["PUT", `/v1/volume/csi/${held.ID}`, { Volumes: [held] }],
};

export const csiProperties = {
  pluginId: "disks",
  requestedCapabilities: [{ accessMode: "single-node-writer", attachmentMode: "file-system" }],
  mountOptions: { fsType: "ext4", mountFlags: ["password=mount-marker"] },
  secrets: { key: "csi-marker" },
};

export const KINDS: KindCase[] = [
  {
    ...described,
    collection: "namespaces",
    path: "/v1/namespace",
    properties: (_, n) => ({
      description: `v${n}`,
      meta: { teamId: "shop" },
      capabilities: { enabledTaskDrivers: ["raw_exec"], disabledNetworkModes: ["bridge"] },
    }),
  },
  {
    ...described,
    collection: "nodePools",
    path: "/v1/node/pool",
    properties: (_, n) => ({
      description: `v${n}`,
      meta: { tier: "edge" },
      ...(n === 2 && { nodeIdentityTtl: "90m" }),
    }),
  },
  {
    ...described,
    collection: "aclPolicies",
    path: "/v1/acl/policy",
    properties: (_, n) => ({
      description: `v${n}`,
      rules: 'namespace "default" { policy = "read" }',
      jobAcl: { namespace: "default", jobId: "api", group: "main" },
    }),
  },
  {
    ...described,
    collection: "aclRoles",
    path: "/v1/acl/role",
    listed: ["/v1/acl/roles", "ID"],
    properties: (_, n) => ({ description: `v${n}`, policies: ["base"] }),
  },
  {
    collection: "aclTokens",
    path: "/v1/acl/token",
    listed: ["/v1/acl/tokens", "AccessorID"],
    properties: (_, n) => ({ policies: [`p${n}`], roles: ["base"], expirationTtl: "1h" }),
    version: (held) => Number(held.Policies[0].at(-1)),
    edit: (held) => ({ ...held, Policies: ["p9"] }),
  },
  {
    collection: "aclAuthMethods",
    path: "/v1/acl/auth-method",
    properties: (_, n) => ({
      ...authMethod,
      config: {
        ...authMethod.config,
        boundAudiences: [`a${n}`],
        clockSkewLeeway: "90s",
        claimMappings: { sub: "user" },
      },
    }),
    version: (held) => Number(held.Config.BoundAudiences[0].at(-1)),
    edit: (held) => ({ ...held, Config: { ...held.Config, BoundAudiences: ["a9"] } }),
  },
  {
    ...described,
    collection: "aclBindingRules",
    path: "/v1/acl/binding-rule",
    listed: ["/v1/acl/binding-rules", "ID"],
    properties: (name, n) => ({ description: `${name} v${n}`, authMethod: "base", bindType: "policy", bindName: name }),
  },
  {
    collection: "hostVolumes",
    path: "/v1/volume/host",
    listed: ["/v1/volumes?type=host", "ID"],
    properties: (_, n) => ({ pluginId: "mkdir", requestedCapacityMinBytes: n, requestedCapacityMaxBytes: 100 }),
    version: (held) => held.RequestedCapacityMinBytes,
    edit: (held) => ({ ...held, RequestedCapacityMinBytes: 9 }),
    write: (held) => ["PUT", "/v1/volume/host/create", { Volume: held }],
  },
  {
    collection: "variables",
    path: "/v1/var",
    properties: (_, n) => ({ items: { password: `item-marker-${n}` } }),
    version: (held) => Number(held.Items.password.at(-1)),
    edit: () => ({ Items: { password: "9" } }),
  },
  {
    collection: "jobs",
    path: "/v1/job",
    properties: (name, n) => ({
      jobspec: shellJob(name, { type: "batch", job: `priority = ${n}\nparameterized {}` }),
      purgeOnDelete: true,
    }),
    version: (held) => held.Priority,
    edit: (held) => ({ ...held, Priority: 9 }),
    write: (held) => ["POST", "/v1/jobs", { Job: { ...held, Meta: null } }],
    removeQuery: "?purge=true",
  },
  {
    ...described,
    collection: "quotaSpecifications",
    standIn: true,
    path: "/v1/quota",
    properties: (_, n) => ({
      description: `v${n}`,
      limits: [{ region: "global", regionLimit: { cpu: 2500, memoryMb: 1000, storage: { variablesMb: 10 } } }],
    }),
  },
  {
    ...described,
    collection: "sentinelPolicies",
    standIn: true,
    path: "/v1/sentinel/policy",
    properties: (_, n) => ({
      description: `v${n}`,
      scope: "submit-job",
      enforcementLevel: "advisory",
      policy: "main = rule { true }",
    }),
  },
  { ...csi, collection: "csiVolumes", properties: (_, n) => ({ ...csiProperties, requestedCapacityMin: n }) },
  {
    ...csi,
    collection: "csiVolumeRegistrations",
    properties: (name, n) => ({ ...csiProperties, externalId: `disk-${name}`, requestedCapacityMin: n }),
  },
];
