import { serveJson, type WireReply, type WireRequest } from "../../sandbox/stand-ins/server.ts";
import type { LoopbackTls } from "../../sandbox/system/tls.ts";

const LISTS: Record<string, string> = {
  "/v1/quotas": "quota",
  "/v1/sentinel/policies": "sentinel/policy",
  "/v1/volumes": "volume/csi",
};

/** A stand-in for the parts of Nomad's HTTP API that need Enterprise or a CSI plugin. */
export async function startEnterpriseStandIn(tls: LoopbackTls) {
  const objects = new Map<string, any>();
  /** The volumes that exist at the storage provider. */
  const disks = new Set<string>();
  let index = 10;

  function store(key: string, object: object) {
    index++;
    objects.set(key, { ...object, CreateIndex: objects.get(key)?.CreateIndex ?? index, ModifyIndex: index });
  }

  function sanitized({ Secrets, ...object }: any) {
    const flags = object.MountOptions?.MountFlags;
    return flags ? { ...object, MountOptions: { ...object.MountOptions, MountFlags: ["[REDACTED]"] } } : object;
  }

  async function handle({ method, url: { pathname }, body }: WireRequest): Promise<WireReply> {
    if (pathname === "/v1/status/leader") return { status: 200, body: "127.0.0.1:4647" };
    if (pathname in LISTS) {
      const listed = [...objects].filter(([key]) => key.startsWith(`${LISTS[pathname]}/`));
      return {
        status: 200,
        body: listed.map(([, { ID, Name, CreateIndex, ModifyIndex }]) => ({ ID, Name, CreateIndex, ModifyIndex })),
      };
    }
    const [, key, verb] =
      /^\/v1\/((?:quota|sentinel\/policy|volume\/csi)\/[^/]+)(?:\/(create|delete))?$/.exec(pathname) ?? [];
    const held = objects.get(key);
    if (!key || (!held && (method === "GET" || method === "DELETE"))) return { status: 404, body: "not found" };
    if (method === "GET") return { status: 200, body: sanitized(held) };
    if (method === "DELETE") {
      objects.delete(key);
      if (verb === "delete") disks.delete(held.ExternalID);
      return { status: 200 };
    }
    const sent = JSON.parse(body);
    const [volume] = sent.Volumes ?? [];
    if (volume && method !== "PUT") return { status: 405, body: "Invalid method" };
    if (verb === "create") volume.ExternalID = `disk-${volume.ID}`;
    if (volume) disks.add(volume.ExternalID);
    store(key, volume ?? sent);
    return { status: 200, body: volume && { Volumes: [sanitized(objects.get(key))] } };
  }

  return { ...(await serveJson(tls, handle)), ca: tls.ca, adminToken: "", objects, disks };
}
