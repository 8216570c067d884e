import { ContainerServiceFleetClient as Modular } from "@azure/arm-containerservicefleet";
import { ContainerServiceFleetClient as Classic } from "@azure/arm-containerservicefleet-1";
import { expect, test } from "vitest";
import { overPlainHttp, useAksWorld } from "../support/aks-world.ts";
import { accessOf, aksId, FULL, stage } from "../support/aks.ts";

const bed = useAksWorld();
const quickly = { updateIntervalInMs: 20 };

async function names(pages: AsyncIterable<{ name: string }>) {
  const all = [];
  for await (const { name } of pages) all.push(name);
  return all;
}

/** The two clients spell long-running calls differently, and only the classic one flattens `properties`. */
const styles = [
  {
    name: "modular",
    Client: Modular,
    body: (properties: object) => ({ properties }),
    inside: (resource: any) => resource.properties,
    finish: (group: any, verb: string, ...args: unknown[]) =>
      (group[verb] ?? group[verb === "update" ? "updateAsync" : "create"])(...args).pollUntilDone(),
  },
  {
    name: "classic",
    Client: Classic,
    body: (properties: object) => properties,
    inside: (resource: any) => resource,
    finish: (group: any, verb: string, ...args: unknown[]) =>
      group[`begin${verb[0].toUpperCase()}${verb.slice(1)}AndWait`](...args),
  },
];

test.each(styles)("the $name client drives every operation", async ({ name, Client, body, inside, finish }) => {
  const { world, aks } = bed;
  const client: any = overPlainHttp(world.api, (credential, options) => {
    return new Client(credential, world.subscription.split("/")[2], options);
  });
  const { fleets, fleetMembers: members, fleetUpdateStrategies: strategies, updateRuns: runs } = client;
  const at = ["main", name];
  const refused = (call: Promise<unknown>) => expect(call).rejects.toMatchObject({ statusCode: 412 });

  const fleet = await finish(fleets, "createOrUpdate", ...at, { location: "westeurope" }, quickly);
  await refused(finish(fleets, "createOrUpdate", ...at, { location: "westeurope" }, { ifNoneMatch: "*" }));
  const tagged = await finish(fleets, "update", ...at, { tags: { a: "b" } }, { ...quickly, ifMatch: fleet.eTag });
  expect(tagged.tags).toEqual({ a: "b" });
  await refused(finish(fleets, "update", ...at, { tags: {} }, { ifMatch: fleet.eTag }));
  expect(await names(fleets.listByResourceGroup("main"))).toContain(name);
  expect(await names(fleets.listBySubscription())).toContain(name);
  expect((await fleets.listCredentials(...at)).kubeconfigs).toEqual([]);

  const cluster = aks.addCluster(aksId(world.group, name), { slow: true });
  await world.api.put(accessOf(cluster.id), {});
  const member = await finish(members, "create", ...at, "a", body({ clusterResourceId: cluster.id }), quickly);
  await world.api.patch(member.id, { properties: { labels: { tier: "edge" } } });
  await finish(members, "create", ...at, "a", body({ clusterResourceId: cluster.id }), quickly);
  expect(inside(await finish(members, "update", ...at, "a", body({ group: "g" }), quickly)).group).toBe("g");
  expect((await world.api.get(member.id)).properties.labels).toEqual({ tier: "edge" });

  const strategy = { stages: [stage("one", ["g"], 3600)] };
  const { id: updateStrategyId } = await finish(strategies, "createOrUpdate", ...at, "a", body({ strategy }), quickly);
  const wanted = body({ updateStrategyId, managedClusterUpdate: FULL });
  const run = await finish(runs, "createOrUpdate", ...at, "a", wanted, quickly);
  expect(inside(run).strategy).toEqual(strategy);
  const stateOf = (resource: unknown) => inside(resource).status.status.state;
  const state = async () => stateOf(await runs.get(...at, "a"));
  expect(stateOf(await finish(runs, "start", ...at, "a", { ifMatch: run.eTag }))).toBe("Running");
  await expect.poll(() => cluster.upgrades).toHaveLength(1);
  await refused(finish(runs, "stop", ...at, "a", { ifMatch: run.eTag }));
  expect(stateOf(await finish(runs, "stop", ...at, "a"))).toBe("Stopping");
  cluster.finish();
  await expect.poll(state).toBe("Stopped");
  await finish(runs, "skip", ...at, "a", { targets: [{ type: "AfterStageWait", name: "one" }] });
  await finish(runs, "start", ...at, "a");
  await expect.poll(state).toBe("Completed");

  await expect(finish(fleets, "delete", ...at)).rejects.toMatchObject({ statusCode: 409 });
  for (const children of [runs, strategies, members]) {
    expect(await names(children.listByFleet(...at))).toEqual(["a"]);
    await finish(children, "delete", ...at, "a", { ...quickly, ifMatch: (await children.get(...at, "a")).eTag });
  }
  await finish(fleets, "delete", ...at, quickly);
  await expect(fleets.get(...at)).rejects.toMatchObject({ statusCode: 404 });
  expect(await names(client.operations.list())).toContain("Microsoft.ContainerService/fleets/updateRuns/start/action");
});
