// Faults of a site and held restarts, where it matters what a real API server says. The simulator has the decisions.
import { expect, test } from "vitest";
import { kubeRequest } from "../../sandbox/kubernetes.ts";
import { createWorkload } from "../shaping/support.ts";
import { useWorld } from "../support/use-world.ts";
import { addSecretFleet } from "./support.ts";

const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1", FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "2" } });

test("a terminating namespace, a revoked credential, a missing right and an immutable Secret take no rotation back", async () => {
  const fleet = await addSecretFleet(world, {
    good: "canary",
    gone: "canary",
    revoked: "canary",
    denied: "prod",
    frozen: "prod",
    fine: "prod",
  });
  const { gone, revoked, denied, frozen } = fleet.members;
  const placement = fleet.place(fleet.staged);
  await placement.put();
  await placement.reaches({ state: "Completed" });

  await kubeRequest(gone.cluster, "DELETE", `/api/v1/namespaces/${gone.namespace}`);
  await gone.removeSecret();
  await kubeRequest(revoked.cluster, "DELETE", `/api/v1/namespaces/${revoked.namespace}/serviceaccounts/fleetsync`);
  await kubeRequest(
    denied.cluster,
    "DELETE",
    `/apis/rbac.authorization.k8s.io/v1/namespaces/${denied.namespace}/rolebindings`,
  );
  await kubeRequest(frozen.cluster, "PATCH", `/api/v1/namespaces/${frozen.namespace}/secrets/db`, { immutable: true });
  // The API server trusts a token for some seconds after its account has gone.
  await expect
    .poll(() => placement.member("revoked"))
    .toMatchObject({ error: { code: "ClusterAuthenticationFailed" } });
  await fleet.rotate("v2");

  const deferred = (name: string, code: string) => ({
    name,
    state: "Deferred",
    revision: 2,
    ...(name !== "gone" && { holds: 1 }),
    needsPerson: true,
    error: { code },
  });
  await placement.reaches({
    revision: 2,
    state: "Completed",
    members: [
      deferred("denied", "ClusterAccessDenied"),
      { name: "fine", state: "Completed", holds: 2 },
      deferred("frozen", "TargetImmutable"),
      deferred("gone", "NamespaceTerminating"),
      { name: "good", state: "Completed", holds: 2 },
      deferred("revoked", "ClusterAuthenticationFailed"),
    ],
  });
  expect((await placement.member("gone")).holds).toBeUndefined();
  const { value: targets } = await world.api.get("/inventory?kind=target&state=Failed");
  expect(targets.filter(({ resourceId }: any) => resourceId === placement.id)).toHaveLength(4);

  await frozen.removeSecret();
  await expect.poll(() => placement.member("frozen")).toMatchObject({ state: "Completed", holds: 2 });
  expect(await fleet.values()).toEqual({
    good: "v2",
    fine: "v2",
    frozen: "v2",
    denied: "v1",
    revoked: "v1",
    gone: undefined,
  });
  expect(await placement.events()).not.toContain("Failed");
});

test("an OnDelete StatefulSet keeps the new value, and the rollout waits for its pods", async () => {
  const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" });
  const { cluster, namespace } = fleet.members.canary;
  const set = await createWorkload(cluster, namespace, {
    kind: "StatefulSet",
    name: "db",
    spec: { updateStrategy: { type: "OnDelete" } },
  });
  async function report(updatedReplicas: number) {
    const observedGeneration = (await set.read()).metadata.generation;
    const status = { observedGeneration, replicas: 1, readyReplicas: 1, availableReplicas: 1, updatedReplicas };
    expect((await kubeRequest(cluster, "PATCH", `${set.path}/status`, { status })).status).toBe(200);
  }
  await report(1);
  const secret = { ...fleet.secret, restart: [{ kind: "StatefulSet", name: "db" }] };
  const placement = fleet.place({ ...fleet.staged, secret, healthTimeoutSeconds: 2 });
  await placement.put();
  await placement.reaches({ state: "Completed" });

  await fleet.rotate("v2");
  await expect.poll(set.rolls).toBe(1);
  await report(0);
  await placement.reaches({
    state: "Failed",
    warnings: [{ code: "RestartHeld", message: expect.stringContaining("OnDelete") }],
  });
  expect(await fleet.values()).toEqual({ canary: "v2", prod: "v1" });
  await report(1);
  await placement.reaches({ revision: 2, state: "Completed" });
  expect(await fleet.values()).toEqual({ canary: "v2", prod: "v2" });
});

test("a restart whose annotation is removed opens no further stage, however healthy the workload then is", async () => {
  const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" });
  const { canary, prod } = fleet.members;
  await canary.rolled(0);
  const placement = fleet.place({ ...fleet.staged, ...fleet.withRestart });
  await placement.put();
  await placement.reaches({ state: "Completed" });

  await fleet.rotate("v2");
  await expect.poll(canary.workload.rolls).toBe(1);
  await kubeRequest(canary.cluster, "PATCH", canary.workload.path, {
    spec: { template: { metadata: { annotations: null } } },
  });
  await canary.rolled(2);
  const warnings = [
    { code: "RestartUndone", message: expect.stringContaining(`Deployment '${canary.namespace}/api'`) },
  ];
  await placement.reaches({ state: "Running", warnings, members: [{ state: "Deferred" }, { state: "NotStarted" }] });
  expect(await prod.value()).toBe("v1");
});
