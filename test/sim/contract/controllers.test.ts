// The parts of the models that no real server here can be compared with. These tests pin what the simulator counts on.
import { describe, expect, test } from "vitest";
import { AksModel, ARM_ORIGIN, type UpgradeEvent } from "../models/aks.ts";
import { KubernetesModel } from "../models/kubernetes.ts";
import { NomadModel } from "../models/nomad.ts";
import { NotModelled } from "../models/wire.ts";
import { ManualWorld } from "./manual-world.ts";
import { parsed } from "./side.ts";

const MINUTE_MS = 60_000;

function openCluster() {
  const world = new ManualWorld();
  const changes: string[] = [];
  const model = new KubernetesModel(world, {
    acceptsSecret: ({ password }) => password !== "bad",
    acceptsRef: (tag) => tag !== "bad",
    onChange: ({ kind, name, object }) => changes.push(`${object ? "" : "-"}${kind}/${name}`),
  });
  model.addNamespace("shop");
  return { world, model, changes };
}

describe("a workload", () => {
  const holding = (password: string) => ({ metadata: { name: "db" }, data: { password: btoa(password) } });
  const restart = (stamp: string) => ({ spec: { template: { metadata: { annotations: { stamp } } } } });

  test.each([
    ["Deployment", { replicas: 2, updatedReplicas: 2, availableReplicas: 2 }, { replicas: 3, updatedReplicas: 1 }],
    ["StatefulSet", { updatedReplicas: 2, readyReplicas: 2 }, { updatedReplicas: 1, readyReplicas: 1 }],
    ["DaemonSet", { updatedNumberScheduled: 2, numberAvailable: 2 }, { updatedNumberScheduled: 1, numberAvailable: 1 }],
  ] as const)("of the kind %s is as healthy as the Secret that its pods started with", (kind, healthy, stuck) => {
    const { world, model } = openCluster();
    const statusSoon = () => (world.advance(10_000), model.object(kind, "shop", "api")?.status);
    model.addWorkload("shop", kind, "api", "db");
    expect(statusSoon()).not.toMatchObject(healthy);
    model.create("Secret", "shop", holding("good"));
    expect(statusSoon()).toMatchObject(healthy);
    model.edit("Secret", "shop", "db", holding("bad"));
    expect(statusSoon()).toMatchObject(healthy);
    model.edit(kind, "shop", "api", restart("1"));
    expect(statusSoon()).toMatchObject({ ...stuck, observedGeneration: 2 });
    model.edit("Secret", "shop", "db", holding("good"));
    world.advance(10 * MINUTE_MS);
    expect(statusSoon()).toMatchObject(stuck);
    expect(statusSoon().conditions?.[0].reason).toBe(kind === "Deployment" ? "ProgressDeadlineExceeded" : undefined);
    expect(model.podsStartedWith(kind, "shop", "api")).toEqual({ password: "bad" });
    model.edit(kind, "shop", "api", restart("2"));
    expect(statusSoon()).toMatchObject(healthy);
    expect(world.timers).toEqual([]);
  });
});

describe("Flux", () => {
  function openFlux() {
    const cluster = openCluster();
    const { model, world } = cluster;
    const sourceRef = { kind: "GitRepository", name: "shop" };
    model.create("Kustomization", "shop", {
      metadata: { name: "apps" },
      spec: { sourceRef, dependsOn: [{ name: "base" }] },
    });
    model.create("Kustomization", "shop", { metadata: { name: "base" }, spec: { sourceRef } });
    model.create("GitRepository", "shop", { metadata: { name: "shop" }, spec: { ref: { tag: "v1" } } });
    world.advance(20_000);
    return { ...cluster, statusOf: (name: string) => model.object("Kustomization", "shop", name)?.status };
  }

  test("applies a source's revision in order, keeps the last good one, and then rests", () => {
    const { world, model, statusOf } = openFlux();
    const { revision } = model.object("GitRepository", "shop", "shop")!.status.artifact;
    const applied = { lastAppliedRevision: revision, observedGeneration: 1 };
    expect(statusOf("apps")).toMatchObject({ ...applied, conditions: [{ type: "Ready", status: "True" }] });
    model.edit("GitRepository", "shop", "shop", { spec: { ref: { tag: "bad" } } });
    world.advance(20_000);
    const failed = { lastAttemptedRevision: expect.stringMatching(/^bad@sha1:/), conditions: [{ status: "False" }] };
    expect(statusOf("base")).toMatchObject({ ...applied, ...failed });
    expect(statusOf("apps")).toMatchObject({ ...applied, conditions: [{ reason: "DependencyNotReady" }] });
    expect(world.timers).toEqual([]);
  });

  test("holds a deleted object for a moment, and a namespace goes after all that is in it", () => {
    const { world, model, changes } = openFlux();
    model.delete("Kustomization", "shop", "apps");
    expect(model.object("Kustomization", "shop", "apps")?.metadata.deletionTimestamp).toBeDefined();
    model.delete("Namespace", "", "shop");
    world.advance(MINUTE_MS);
    const gone = ["-Kustomization/apps", "-GitRepository/shop", "-Kustomization/base", "-Namespace/shop"];
    expect(changes.filter((change) => change.startsWith("-"))).toEqual(gone);
    expect(world.timers).toEqual([]);
  });
});

test("an AKS upgrade is fenced, takes minutes, and fails once when told to", () => {
  const id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/east";
  const world = new ManualWorld();
  const events: UpgradeEvent[] = [];
  const model = new AksModel(world, { onUpgrade: (event) => events.push(event) });
  model.addCluster(id, { version: "1.32.5", pools: ["system"] });
  const call = (method: string, path: string, body?: any) =>
    model.handle({ method, path, headers: { "if-match": body?.eTag }, body: JSON.stringify(body) });
  const wanted = () => {
    const { body } = parsed(call("GET", id));
    return { ...body, properties: { ...body.properties, kubernetesVersion: "1.33.2" } };
  };

  model.failNextUpgrade(id);
  for (const outcome of ["Failed", "Succeeded"]) {
    const body = wanted();
    const operation = call("PUT", id, body).headers["azure-asyncoperation"]!.replace(ARM_ORIGIN, "");
    world.advance(MINUTE_MS);
    expect(parsed(call("GET", operation)).body.status).toBe("InProgress");
    expect(call("PUT", id, wanted()).status).toBe(409);
    world.advance(10 * MINUTE_MS);
    expect(parsed(call("GET", operation)).body.status).toBe(outcome);
    expect(call("PUT", id, body).status).toBe(412);
  }
  expect(call("POST", `${id}/agentPools/system/upgradeNodeImageVersion`).status).toBe(202);
  expect(events.map(({ kind }) => kind)).toEqual(["began", "failed", "began", "succeeded", "began"]);
  expect(events.at(-1)).toEqual({ clusterId: id, kind: "began", version: "1.33.2", pool: "system" });
});

test.each([
  [KubernetesModel, "GET", "/api/v1/namespaces/shop/pods"],
  [KubernetesModel, "GET", "/api/v1/secrets?watch=true"],
  [KubernetesModel, "GET", "/api/v1/secrets?labelSelector=a!%3Db"],
  [KubernetesModel, "PUT", "/api/v1/namespaces/shop/secrets/db"],
  [NomadModel, "POST", "/v1/jobs/parse"],
  [NomadModel, "GET", "/v1/job/app/versions"],
])("a model throws for what it lacks (%#)", (Model, method, path) => {
  expect(() => new Model(new ManualWorld()).handle({ method, path, headers: {} })).toThrow(NotModelled);
});
