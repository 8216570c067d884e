import { expect, inject, onTestFinished, test } from "vitest";
import { serveJson } from "../../sandbox/stand-ins/server.ts";
import { addNomadCluster } from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld();

/** A stand-in for the host volumes of a Nomad with several nodes. The sandbox's real one has a single node. */
async function startNodes() {
  const volumes = new Map<string, any>();
  let index = 0;
  const tls = inject("tls");
  const server = await serveJson(tls, async ({ method, url: { pathname }, body }) => {
    if (pathname === "/v1/status/leader") return { status: 200, body: "127.0.0.1:4647" };
    if (pathname === "/v1/volumes") return { status: 200, body: [...volumes.values()] };
    if (pathname === "/v1/volume/host/create") {
      const { ID = crypto.randomUUID(), ...sent } = JSON.parse(body).Volume;
      volumes.set(ID, { CreateIndex: ++index, ...volumes.get(ID), ...sent, ID, ModifyIndex: index, State: "ready" });
      return { status: 200, body: { Volume: volumes.get(ID) } };
    }
    const volume = volumes.get(pathname.replace("/v1/volume/host/", ""));
    if (method === "DELETE") volumes.delete(volume?.ID);
    return volume ? { status: 200, body: volume } : { status: 404, body: "not found" };
  });
  onTestFinished(server.stop);
  const clusterId = await addNomadCluster(world, { url: server.url, ca: tls.ca, adminToken: "" });
  return { clusterId, nodes: () => [...volumes.values()].map(({ NodeID }) => NodeID) };
}

test("host volumes of one name on different nodes are different objects", async () => {
  const { clusterId, nodes } = await startNodes();
  const id = (name: string) => `${clusterId}/hostVolumes/${name}`;
  const put = async (name: string, more: object) => {
    const properties = { nomadName: "data", pluginId: "mkdir", ...more };
    return (await world.api.attempt("PUT", id(name), { properties })).error?.code;
  };
  expect(await put("a", { nodeId: "a", deletionPolicy: "Retain" })).toBeUndefined();
  expect(await put("b", { nodeId: "b" })).toBeUndefined();
  expect(nodes()).toEqual(["a", "b"]);
  for (const [name, place] of Object.entries({ same: { nodeId: "b" }, anywhere: {} })) {
    expect(await put(name, place), name).toBe("TargetOwnedByAnother");
    await world.api.delete(id(name));
  }

  await world.api.delete(id("b"));
  await world.api.delete(id("a"));
  expect(await put("c", { nodeId: "c", adopt: true })).toBeUndefined();
  expect(await put("heir", { nodeId: "a", adopt: true })).toBeUndefined();
  expect(nodes()).toEqual(["a", "c"]);
  await world.api.delete(id("heir"));
  expect(nodes()).toEqual(["c"]);
});
