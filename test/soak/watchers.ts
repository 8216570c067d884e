// Watches the clusters themselves, as their administrator and past every proxy.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "undici";
import { kubeRequest, type Cluster } from "../../sandbox/kubernetes.ts";
import { readVariable, type NomadAccess } from "../../sandbox/nomad.ts";

/** `data` is absent when the object has gone. */
type See = (name: string, data?: Record<string, string>) => void;

/** Reports every change, in order, until the signal. It rejects if it may have missed one. */
export async function watchSecrets(cluster: Cluster, namespace: string, see: See, signal: AbortSignal) {
  const path = `/api/v1/namespaces/${namespace}/secrets`;
  let { resourceVersion } = (await kubeRequest<any>(cluster, "GET", path)).body.metadata;
  const client = new Client(cluster.url, { connect: { ca: cluster.ca }, bodyTimeout: 0 });
  signal.addEventListener("abort", () => void client.destroy());
  while (!signal.aborted) {
    const { body } = await client.request({
      method: "GET",
      path: `${path}?watch=true&allowWatchBookmarks=true&resourceVersion=${resourceVersion}`,
      headers: { authorization: `Bearer ${cluster.adminToken}` },
    });
    for await (const line of createInterface({ input: body })) {
      const { type, object } = JSON.parse(line);
      if (!object?.metadata?.resourceVersion) throw new Error(`The watch of ${cluster.name} failed: ${line}`);
      ({ resourceVersion } = object.metadata);
      const entries = Object.entries<string>(object.data ?? {}).map(([key, text]) => [key, atob(text)]);
      if (type !== "BOOKMARK") see(object.metadata.name, type === "DELETED" ? undefined : Object.fromEntries(entries));
    }
  }
}

/** Nomad streams no Variables, so this is a blocking query and then a read. It can miss what lasts less than that. */
export async function watchVariables(nomad: NomadAccess, namespace: string, see: See, signal: AbortSignal) {
  const client = new Client(nomad.url, { connect: { ca: nomad.ca } });
  signal.addEventListener("abort", () => void client.destroy());
  const known = new Map<string, { CreateIndex: number; ModifyIndex: number }>();
  async function look(path: string) {
    const [before, now] = [known.get(path), await readVariable(nomad, namespace, path)];
    if (before && before.CreateIndex !== now?.CreateIndex) see(path);
    if (now && now.ModifyIndex !== before?.ModifyIndex) see(path, now.Items);
    if (now) known.set(path, now);
    else known.delete(path);
  }
  for (let index = "0"; !signal.aborted;) {
    const reply = await client.request({
      method: "GET",
      path: `/v1/vars?namespace=${namespace}&prefix=${TARGET_PREFIX}&index=${index}&wait=1s`,
      headers: { "x-nomad-token": nomad.adminToken },
    });
    if (reply.statusCode !== 200) throw new Error(`Nomad answered ${reply.statusCode}: ${await reply.body.text()}`);
    index = String(reply.headers["x-nomad-index"]);
    const stubs = (await reply.body.json()) as { Path: string; ModifyIndex: number }[];
    const listed = new Map(stubs.map(({ Path, ModifyIndex }) => [Path, ModifyIndex]));
    const paths = [...new Set([...listed.keys(), ...known.keys()])];
    await Promise.all(paths.filter((path) => listed.get(path) !== known.get(path)?.ModifyIndex).map(look));
    // An index of 0 does not block.
    if (index === "0") await sleep(20);
  }
}

/** Keeps the Variables that mark ownership out of the watch. */
export const TARGET_PREFIX = "soak-";
