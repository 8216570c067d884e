// Ends a queued request that has no operation to publish its completion event, such as one that was refused.

import type { ErrorBody } from "../../common/errors.ts";
import type { Caller } from "../contract/caller.ts";
import type { Core } from "../store/core.ts";
import { endOperation, recordOperations, startOperation } from "../store/operations.ts";
import { receiptWrites } from "./resource-request.ts";
import { retryOnConflict } from "../store/rows.ts";

export interface Conclusion {
  /** The id and the type as the request gave them, as far as they could be read. */
  resource: { id: string; type: string };
  /** `write`, `delete`, or the name of an action. */
  verb: string;
  requestId: string;
  correlationId: string;
  caller: Pick<Caller, "id">;
  /** Set for a refusal. */
  error?: ErrorBody;
}

/** Remembers the request id and publishes the completion event, together. Throws `DuplicateRequest` the second time. */
export function conclude(core: Core, request: Conclusion): Promise<void> {
  const { resource, verb, error, requestId, correlationId } = request;
  return retryOnConflict(core.runtime, async () => {
    const receipt = await receiptWrites(core, requestId);
    const operation = endOperation(
      startOperation(core.runtime, resource, verb, request),
      error ? "Failed" : "Succeeded",
      core.runtime.nowMs(),
      error,
    );
    const { events } = recordOperations(core.runtime, operation);
    await core.outbox.commit([{ writes: receipt, events }], correlationId);
  });
}
