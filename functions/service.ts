import type { AzureBackend } from "../shared/backends/azure/backend.ts";
import { asFleetsyncError, FleetsyncError } from "../shared/common/errors.ts";
import { jsonLogger } from "../shared/common/log.ts";
import { systemRuntime } from "../shared/runtime/system.ts";
import { azureBackend, openService, type Service } from "../shared/service.ts";
import { readSettings } from "../shared/settings.ts";

const runtime = systemRuntime();

export const log = jsonLogger(runtime, (line, level) => console[level](line));

let opening: Promise<Service<AzureBackend>> | undefined;

/** Opened by the first invocation, so that loading the app connects to nothing. A failure is tried again by the next. */
export function service(): Promise<Service<AzureBackend>> {
  opening ??= open().catch((error: unknown) => {
    opening = undefined;
    log.error("fleetsync could not start.", { error });
    throw notStarted(asFleetsyncError(error));
  });
  return opening;
}

async function open(): Promise<Service<AzureBackend>> {
  return openService({ runtime, settings: readSettings(process.env), log, openBackend: azureBackend });
}

/** Transient whatever the cause, since the fault is not the caller's. It reaches callers who have shown no token. */
function notStarted({ code, target }: FleetsyncError): FleetsyncError {
  return new FleetsyncError("ServiceNotStarted", {
    problem: `fleetsync could not start (${code}${target ? `, ${target}` : ""}).`,
    remedy: "Look in the service log.",
    transient: true,
  });
}

/** The host logs whatever is thrown, and a library's own message may quote a secret value. */
export function safeToThrow(thrown: unknown): Error {
  const { code, message } = asFleetsyncError(thrown);
  return new Error(`${code}: ${message}`);
}
