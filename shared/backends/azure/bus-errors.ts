import { FleetsyncError } from "../../common/errors.ts";
import { describeFailure, failureOf, isDenied, type Failure } from "./failures.ts";

export const BUS_SETTING = "FLEETSYNC_SERVICEBUS";

export function queueUnavailable(entity: string, cause: unknown): FleetsyncError {
  if (cause instanceof FleetsyncError) return cause;
  const failure = failureOf(cause);
  return new FleetsyncError("QueueUnavailable", {
    problem: `The Service Bus entity '${entity}' cannot be used (${describeFailure(failure)}).`,
    remedy: remedyFor(failure),
    transient: true,
    cause,
  });
}

function remedyFor(failure: Failure): string {
  if (failure.code === "MessagingEntityNotFound") return `Create it in the namespace that ${BUS_SETTING} names.`;
  if (failure.code === "MessageLockLost") return "The message will be delivered again.";
  if (failure.code === "QuotaExceeded") return "It is full: consume its messages and dead letters, or enlarge it.";
  if (isDenied(failure)) {
    return `Check the key in ${BUS_SETTING}, or give the service's identity the role Azure Service Bus Data Owner. Outside Azure Functions, Data Sender and Data Receiver are enough.`;
  }
  return `Try again, and if it lasts, check ${BUS_SETTING} and the namespace.`;
}
