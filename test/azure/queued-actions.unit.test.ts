import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { requestMessages } from "../../shared/api/queued-requests.ts";
import { openSqliteBackend } from "../../shared/backends/sqlite/backend.ts";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { jsonLogger } from "../../shared/common/log.ts";
import { Engine } from "../../shared/engine/engine.ts";
import { defineResourceType } from "../../shared/framework/define.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { temporaryFile } from "../backends/support.ts";

const ID = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/g/providers/Test.Safes/safes/one";
const caller = { id: "queue", type: "Application", may: () => true } as const;

async function startWithSafe(run: () => Promise<{ reply: string }>) {
  const safes = defineResourceType({
    type: "Test.Safes/safes",
    schema: z.object({}),
    api: {
      versions: { v1: null },
      tracked: false,
      whatIf: async () => [],
      actions: { open: { right: "own", input: z.unknown(), run } },
    },
  });
  const lines: string[] = [];
  const log = jsonLogger(systemRuntime(), (line) => lines.push(line));
  const backend = openSqliteBackend(systemRuntime(), temporaryFile("data"), undefined);
  onTestFinished(backend.close);
  const engine = await Engine.open({
    runtime: systemRuntime(),
    ...backend,
    types: [safes],
    ports: {},
    log,
    sweepMs: 1e6,
    operationTimeoutMs: 1e6,
  });
  const handle = requestMessages({ engine, log, caller: async () => caller });
  const send = (requestId: string, method: string, id: string, deliveryCount = 1) =>
    handle({ body: { requestId, method, id, apiVersion: "v1", body: {} }, deliveryCount });

  await send("make", "PUT", ID);
  return { engine, backend, lines, send };
}

test("an action by queue runs once and ends in one event, and its reply is kept nowhere", async () => {
  let opened = 0;
  const { engine, backend, lines, send } = await startWithSafe(async () => ({ reply: `hunter${++opened}` }));
  for (const action of ["open", "open", "whatIf", "whatIf"]) {
    expect(await send(action, "POST", `${ID}/${action}`)).toEqual({ kind: "complete" });
  }
  const { items } = await engine.events({ caller, top: 10 });
  expect(items).toMatchObject(
    ["open", "whatIf"].map((action) => ({
      type: "Microsoft.Resources.ResourceActionSuccess",
      data: { correlationId: action, operationName: `Test.Safes/safes/${action}/action` },
    })),
  );
  expect(opened).toBe(1);
  expect(JSON.stringify([await backend.store.scan({ prefix: "" }), lines])).not.toContain("hunter");
});

test("an action whose cluster stays away is tried again, and fails with one event on its last delivery", async () => {
  const error = new FleetsyncError("ClusterUnreachable", { problem: "The cluster is away.", transient: true });
  const { engine, send } = await startWithSafe(() => Promise.reject(error));
  const deliver = (count: number) => send("open", "POST", `${ID}/open`, count);
  const events = async () => (await engine.events({ caller, top: 10 })).items;
  for (let count = 1; count < 10; count++) await expect(deliver(count)).rejects.toThrow(error.message);
  expect(await events()).toEqual([]);
  expect([await deliver(10), await deliver(10)]).toEqual(Array(2).fill({ kind: "complete" }));
  expect(await events()).toMatchObject([
    { type: "Microsoft.Resources.ResourceActionFailure", data: { correlationId: "open", error: error.toBody() } },
  ]);
});
