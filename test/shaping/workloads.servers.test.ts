import { beforeAll, expect, inject, test } from "vitest";
import { z } from "zod";
import { createNamespace, kubeconfigFor, kubeRequest } from "../../sandbox/kubernetes.ts";
import { KubernetesClient } from "../../shared/providers/kubernetes/client.ts";
import { connectionOf, parseKubeconfig } from "../../shared/providers/kubernetes/kubeconfig.ts";
import { ClusterHttp } from "../../shared/providers/net/cluster-http.ts";
import { socketTransport } from "../../shared/providers/net/socket-transport.ts";
import { kubernetesWorkload } from "../../shared/delivery/workloads/kubernetes.ts";
import { restartOnce } from "../../shared/delivery/workloads/restart.ts";
import { defineResourceType } from "../../shared/framework/define.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { openBareEngine } from "../support/bare-engine.ts";
import { unique } from "../support/world.ts";
import { createWorkload } from "./support.ts";

const [east] = inject("clusters");
const runtime = systemRuntime();
const connection = connectionOf("east", parseKubeconfig(kubeconfigFor(east, east.adminToken), "test"));
const client = new KubernetesClient(new ClusterHttp(runtime, "east", socketTransport(runtime, connection)), connection);
let namespace: string;
beforeAll(async () => void (namespace = await createNamespace(east)));

const open = (ref: any) => kubernetesWorkload({ name: "east", client }, namespace, ref);
const pods = (replicas: number, updatedReplicas: number, readyReplicas: number) => ({
  replicas,
  updatedReplicas,
  readyReplicas,
  availableReplicas: readyReplicas,
});
const daemons = (updatedNumberScheduled: number, numberAvailable: number) => ({
  desiredNumberScheduled: 2,
  updatedNumberScheduled,
  numberAvailable,
  numberReady: numberAvailable,
});
const timedOut = { conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }] };
const two = { replicas: 2 };
const waiting = (text: string) => ({ state: "progressing", waitingFor: expect.stringContaining(text) });
const [healthy, failed] = [{ state: "healthy" }, { state: "failed" }];
const held = (text: string) => ({ state: "held", problem: expect.stringContaining(text) });
const onDelete = { ...two, updateStrategy: { type: "OnDelete" } };

// No controller runs on these servers, so each case writes the status that one would.
test.each([
  ["Deployment", two, pods(2, 2, 2), healthy],
  ["Deployment", { replicas: 0 }, {}, healthy],
  ["Deployment", two, pods(3, 1, 2), waiting("2 updated pods")],
  ["Deployment", { replicas: 1 }, pods(2, 1, 1), waiting("old pods")],
  ["Deployment", two, pods(2, 2, 1), waiting("2 available pods")],
  ["Deployment", two, { ...pods(3, 1, 2), ...timedOut }, failed],
  ["StatefulSet", two, pods(2, 2, 2), healthy],
  ["StatefulSet", two, pods(2, 2, 1), waiting("2 ready pods")],
  ["StatefulSet", two, pods(2, 1, 2), waiting("2 updated pods")],
  ["StatefulSet", { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } }, pods(2, 1, 2), healthy],
  ["StatefulSet", { ...two, updateStrategy: { rollingUpdate: { partition: 2 } } }, pods(2, 0, 2), held("partition")],
  ["StatefulSet", onDelete, pods(2, 1, 2), held("OnDelete")],
  ["StatefulSet", onDelete, pods(2, 2, 1), waiting("2 ready pods")],
  ["StatefulSet", onDelete, { ...pods(2, 2, 2), currentRevision: "a", updateRevision: "b" }, { ...healthy }],
  ["DaemonSet", { updateStrategy: { type: "OnDelete" } }, daemons(1, 2), held("OnDelete")],
  ["Deployment", { ...two, paused: true }, pods(2, 0, 2), held("paused")],
  ["DaemonSet", {}, daemons(2, 2), healthy],
  ["DaemonSet", {}, daemons(1, 2), waiting("2 updated pods")],
  ["DaemonSet", {}, daemons(2, 1), waiting("2 available pods")],
])("a %s with %j and the status %j", async (kind, spec, status, expected) => {
  const { ref, path } = await createWorkload(east, namespace, { kind, spec });
  const reply = await kubeRequest(east, "PATCH", `${path}/status`, { status: { observedGeneration: 1, ...status } });
  expect(reply.status).toBe(200);
  const workload = open(ref);
  expect((await workload.inspect())!.health).toMatchObject(expected);
  if (expected !== healthy) return;
  // What was said of the version before a restart says nothing of the one after it.
  expect(await (await workload.read())!.restart("stamp")).toBe(true);
  expect((await workload.inspect())!.health).toMatchObject(waiting("the controller to see"));
});

test("a workload that does not exist is missing", async () => {
  expect(await open({ kind: "Deployment", name: unique("absent") }).inspect()).toBeUndefined();
});

test("racing restarts with one token roll once, and two resources do not make each other repeat", async () => {
  const { ref, rolls } = await createWorkload(east, namespace, {});
  const [mine, theirs] = ["aaaaaaaa", "bbbbbbbb"].map((ownerUid) => ({ ownerUid, serial: 1 }));
  // In a real pass, since it is the engine that tries again when a write loses the race.
  const restarts = defineResourceType({
    type: "Test.Things/restarts",
    schema: z.strictObject({ properties: z.strictObject({ tokens: z.array(z.any()) }) }),
    api: { versions: { "1": null }, tracked: false },
    controller: {
      async reconcile({ spec }, pass) {
        await Promise.all(spec.properties.tokens.map((token) => restartOnce(open(ref), token, pass)));
        return { kind: "done" };
      },
    },
  });
  const { api, group, work } = await openBareEngine([restarts]);
  async function restart(...tokens: (typeof mine)[]) {
    const path = `${group}/providers/Test.Things/restarts/${unique("restart")}?api-version=1`;
    await api.call("PUT", path, { properties: { tokens } });
    await work();
    expect((await api.get(path)).properties.provisioningState).toBe("Succeeded");
  }
  await restart(mine, mine, mine);
  expect(await rolls()).toBe(1);
  for (const token of [theirs, mine, theirs]) await restart(token);
  expect(await rolls()).toBe(2);
});
