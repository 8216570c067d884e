import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { requestMessages } from "../../shared/api/queued-requests.ts";
import { jsonLogger } from "../../shared/common/log.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { forAll, MARKER } from "./check.ts";
import { editedValue, oddValue } from "./inputs.ts";
import { stored, useIdleService } from "./service.ts";

const bed = useIdleService();

const idOf = (ending: string) => stored.find(({ id }) => id.endsWith(ending)).id;
const apiVersion = "2026-12-01";
const valid = fc.constantFrom(
  { method: "PUT", id: idOf("/variables/base"), apiVersion, body: { properties: { items: { password: MARKER } } } },
  { method: "patch", id: idOf("/namespaces/base"), apiVersion, ifMatch: "*", body: { properties: { meta: {} } } },
  { method: "DELETE", id: `${idOf("/nodePools/base")}?forceDelete=true`, apiVersion },
  { method: "POST", id: `${idOf("/placed")}/approve`, apiVersion, body: { stage: "prod", revision: 2 } },
);

test("any message is settled at its first delivery, and is carried out once", async () => {
  const log: any[] = [];
  const handle = requestMessages({
    engine: bed.service.engine,
    log: jsonLogger(systemRuntime(), (line) => log.push(JSON.parse(line))),
    caller: async () => ({ id: "queue", type: "Application", may: () => true }),
  });
  const messages = fc.oneof(
    { weight: 9, arbitrary: editedValue(valid.map((request) => ({ requestId: "request", ...request }))) },
    oddValue,
  );
  await forAll(messages, 300, async (message: any) => {
    const hasId = typeof message?.requestId === "string" && message.requestId !== "";
    const body = hasId ? { ...message, requestId: message.requestId + randomUUID() } : message;
    const settled = await handle({ body, deliveryCount: 1 });
    if (hasId) expect(settled).toEqual({ kind: "complete" });
    expect(await handle({ body, deliveryCount: 2 })).toEqual(settled);
    const lines = JSON.stringify(log.splice(0));
    expect(lines).not.toContain(MARKER);
    if (hasId) expect(lines).toContain("A queued request was a repeat.");
  });
});
