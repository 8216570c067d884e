import { v7 as uuidV7 } from "uuid";
import type { ErrorBody } from "../../common/errors.ts";
import { isoNow, type Runtime } from "../../runtime/runtime.ts";
import type { CloudEvent, Write } from "../contract/backend-ports.ts";
import type { Caller } from "../contract/caller.ts";
import type { DomainEvent } from "../contract/outcome.ts";
import { keys } from "./keys.ts";
import type { Operation } from "./records.ts";

/** The start of every operation id made at this time: the ids are version 7 UUIDs. */
export function operationIdPrefix(atMs: number): string {
  const time = Math.max(0, Math.floor(atMs)).toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-`;
}

/** `verb` is `write`, `delete`, or the name of an action. */
export function startOperation(
  runtime: Runtime,
  resource: { id: string; type: string; writes?: number },
  verb: string,
  by: { caller: Pick<Caller, "id" | "name">; correlationId: string },
): Operation {
  const nowMs = runtime.nowMs();
  const kind = verb === "write" ? "Write" : verb === "delete" ? "Delete" : "Action";
  return {
    id: uuidV7({ msecs: nowMs, random: runtime.randomBytes(16) }),
    resourceId: resource.id,
    kind,
    name: `${resource.type}/${verb}${kind === "Action" ? "/action" : ""}`,
    status: "InProgress",
    startTime: new Date(nowMs).toISOString(),
    correlationId: by.correlationId,
    caller: by.caller.id,
    callerName: by.caller.name,
    created: kind === "Write" && resource.writes === 1 ? true : undefined,
  };
}

export function endOperation(
  operation: Operation,
  status: Exclude<Operation["status"], "InProgress">,
  nowMs: number,
  error?: ErrorBody,
): Operation {
  return { ...operation, status, endTime: new Date(nowMs).toISOString(), waitingFor: undefined, error };
}

export function supersede(operation: Operation, by: Operation): Operation {
  const message = `A newer request for the same resource took over, as operation '${by.id}'.`;
  return endOperation(operation, "Canceled", Date.parse(by.startTime), { code: "OperationSuperseded", message });
}

/** The rows of these operations, and the completion events of those that have ended. */
export function recordOperations(
  runtime: Runtime,
  ...operations: (Operation | undefined)[]
): { writes: Write[]; events: CloudEvent[] } {
  const given = operations.filter((operation) => operation !== undefined);
  return {
    writes: given.map((operation) => ({ kind: "put", key: keys.operation(operation.id), value: operation })),
    events: given.flatMap((operation) => completionEvent(runtime, operation)),
  };
}

function completionEvent(runtime: Runtime, operation: Operation): CloudEvent[] {
  const { id, resourceId, kind, name, status, correlationId, caller, callerName } = operation;
  const { created, changed, error, leftBehind, leftBehindCount } = operation;
  if (status === "InProgress") return [];
  const ending = { Succeeded: "Success", Failed: "Failure", Canceled: "Cancel" }[status];
  const data = {
    operationId: id,
    operationName: name,
    status,
    correlationId,
    caller,
    callerName,
    resourceUri: resourceId,
    created,
    changed,
    error,
    leftBehind,
    leftBehindCount,
  };
  return [cloudEvent(runtime, resourceId, { type: `Microsoft.Resources.Resource${kind}${ending}`, data })];
}

export function cloudEvent(runtime: Runtime, subject: string, { type, data }: DomainEvent): CloudEvent {
  return {
    specversion: "1.0",
    id: runtime.randomUuid(),
    source: /^\/subscriptions\/[0-9a-f-]{36}/i.exec(subject)?.[0] ?? "/",
    type,
    subject,
    time: isoNow(runtime),
    datacontenttype: "application/json",
    data,
  };
}
