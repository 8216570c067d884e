// Read-only views of a Nomad cluster, which are passed through from Nomad with its secrets removed.

import { createPublicKey, type JsonWebKey } from "node:crypto";
import { connectNomad } from "../../clusters/nomad/connection.ts";
import type { NomadClusterSpec, NomadClusterState } from "../../clusters/nomad/schema.ts";
import { FleetsyncError, invalidField } from "../../common/errors.ts";
import { isObject, type JsonObject } from "../../common/json.ts";
import { parseJobspec } from "../../delivery/nomad-job/jobspec.ts";
import { JobSource } from "../../delivery/nomad-job/schema.ts";
import { findByName, type View } from "../../engine/index.ts";
import { defineAction } from "../../framework/define.ts";
import type { NomadApi } from "../../providers/nomad/api.ts";
import type { NomadCall } from "../../providers/nomad/calls.ts";
import type { Ports } from "../../providers/ports.ts";

interface LookUp {
  list: string;
  query?: Record<string, string>;
  /** The path of a single item, without its name. `{type}` is replaced by the query's `type`. */
  one?: string;
  /** In place of `one`: the fields by which it is picked from the list, so that its secret is never fetched. */
  pickBy?: readonly string[];
  /** Makes the items from Nomad's reply. */
  items?(reply: unknown): unknown[];
  /** For the kind of which there is only one. */
  only?(reply: JsonObject): unknown;
}

const LOOK_UPS: Record<string, LookUp> = {
  jwks: {
    list: "/.well-known/jwks.json",
    pickBy: ["kid"],
    items: (set) => (set as { keys: JsonWebKey[] }).keys.map(withPem),
  },
  regions: { list: "/v1/regions" },
  datacenters: {
    list: "/v1/nodes",
    items: (nodes) => [...new Set((nodes as { Datacenter: string }[]).map((node) => node.Datacenter))].sort(),
  },
  nodes: { list: "/v1/nodes", one: "/v1/node" },
  allocations: { list: "/v1/allocations", one: "/v1/allocation" },
  deployments: { list: "/v1/deployments", one: "/v1/deployment" },
  services: { list: "/v1/services", one: "/v1/service" },
  plugins: { list: "/v1/plugins", query: { type: "csi" }, one: "/v1/plugin/csi" },
  scalingPolicies: { list: "/v1/scaling/policies", one: "/v1/scaling/policy" },
  volumes: { list: "/v1/volumes", query: { type: "csi" }, one: "/v1/volume/{type}" },
  schedulerConfig: { list: "/v1/operator/scheduler/configuration", only: (reply) => reply.SchedulerConfig },
  jobs: { list: "/v1/jobs", one: "/v1/job" },
  namespaces: { list: "/v1/namespaces", one: "/v1/namespace" },
  nodePools: { list: "/v1/node/pools", one: "/v1/node/pool" },
  variables: { list: "/v1/vars", pickBy: ["Path"] },
  aclPolicies: { list: "/v1/acl/policies", one: "/v1/acl/policy" },
  aclRoles: { list: "/v1/acl/roles", pickBy: ["ID", "Name"] },
  aclTokens: { list: "/v1/acl/tokens", pickBy: ["AccessorID", "Name"] },
};

const PASSED_ON = ["namespace", "prefix", "type", "job", "node_id", "node_pool", "plugin_id"];
/** A lock's id lets its holder act, as a token does. */
const SECRET_FIELDS = new Set([
  "SecretID",
  "Items",
  "Lock",
  "Secrets",
  "SignedIdentities",
  "VaultToken",
  "ConsulToken",
]);

/** `GET {cluster}/live/{kind}[/{name}]`: what Nomad says now, in its own spelling. */
export const live: View<NomadClusterSpec, NomadClusterState, Ports> = {
  async read(cluster, { path: [asked = "", ...segments], query }, context) {
    const [kind, lookUp] = findByName(LOOK_UPS, asked) ?? [];
    if (!kind || !lookUp) throw noSuch(`There is no such look-up. Choose from: ${Object.keys(LOOK_UPS).join(", ")}.`);
    refuseFilter(query);
    const given = PASSED_ON.flatMap((name): [string, string][] =>
      query.has(name) ? [[name, query.get(name) ?? ""]] : [],
    );
    const call = {
      what: `show its ${kind}`,
      path: lookUp.list,
      query: { ...lookUp.query, ...Object.fromEntries(given) },
      quote: true,
    };
    const client = await connectNomad(cluster, context);
    if (segments.length === 0) {
      if (lookUp.only) return lookUp.only(await client.call(call));
      return { value: await listOf(client, lookUp, call) };
    }
    // A Variable's path has slashes of its own.
    const name = segments.join("/");
    const found = await findOne(client, lookUp, call, name);
    if (found === undefined)
      throw noSuch(`The cluster '${cluster.name}' has no '${name.slice(0, 200)}' among its ${kind}.`);
    return Array.isArray(found) ? { value: found.map(withoutSecrets) } : withoutSecrets(found);
  },
};

export const parseJob = defineAction<NomadClusterSpec, NomadClusterState, JobSource>({
  right: "read",
  input: JobSource,
  run: async (cluster, { input }, context) => ({
    reply: await parseJobspec(await connectNomad(cluster, context), input, ""),
  }),
});

/**
 * Nomad evaluates a `filter` on the fields that are removed here too, so a caller could guess secrets with one.
 * Ignoring it instead would return the whole list as if it all matched.
 */
function refuseFilter(query: URLSearchParams): void {
  if (![...query.keys()].some((name) => name.toLowerCase() === "filter")) return;
  throw new FleetsyncError("InvalidQueryParameter", {
    problem: "filter is not supported.",
    remedy: `Narrow the list with one of: ${PASSED_ON.join(", ")}.`,
    target: "filter",
  });
}

async function listOf(client: NomadApi, lookUp: LookUp, call: NomadCall): Promise<unknown[]> {
  return (lookUp.items ? lookUp.items(await client.call(call)) : await client.list(call)).map(withoutSecrets);
}

async function findOne(client: NomadApi, lookUp: LookUp, call: NomadCall, name: string): Promise<unknown> {
  const { one, pickBy = [] } = lookUp;
  if (!one) {
    const items = lookUp.only ? [] : await listOf(client, lookUp, call);
    return items.find((item) => (isObject(item) ? pickBy.some((field) => item[field] === name) : item === name));
  }
  // Nomad routes by the decoded path, so a name with a slash could reach another endpoint. The only slash allowed is
  // the one in the id of a periodic or dispatched job's child.
  if (/^\.\.?$/.test(name) || name.replace(/\/(periodic|dispatch)-[\da-f-]+$/, "").includes("/")) return undefined;
  const type = String(call.query?.type);
  if (one.includes("{type}") && !["csi", "host"].includes(type)) throw invalidField("type", "must be 'csi' or 'host'");
  return client.find({ ...call, path: `${one.replace("{type}", type)}/${encodeURIComponent(name)}` });
}

/** At any depth, since a volume holds its allocations and an allocation its job. */
function withoutSecrets(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutSecrets);
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(([field]) => !SECRET_FIELDS.has(field));
  return Object.fromEntries(kept.map(([field, inner]) => [field, withoutSecrets(inner)]));
}

function withPem(key: JsonWebKey): JsonObject {
  return { ...key, pem: createPublicKey({ key, format: "jwk" }).export({ type: "spki", format: "pem" }) };
}

function noSuch(problem: string): FleetsyncError {
  return new FleetsyncError("ResourceNotFound", { problem, status: 404 });
}
