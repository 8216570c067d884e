import type { AzureBackend } from "../shared/backends/azure/backend.ts";
import type { ErrorCode } from "../shared/common/error-codes.ts";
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
  return openService({
    runtime,
    settings: readSettings(process.env),
    log,
    openBackend: azureBackend,
    scalesFromZero: true,
  });
}

const CHECK_IDENTITY = "Check that AZURE_CLIENT_ID names an identity that is assigned to the app.";

/** The error's own message may name the deployment's resources, so these say only what kind of thing is missing. */
const START_REMEDIES: Partial<Record<ErrorCode, string>> = {
  InvalidSetting: "Correct that app setting.",
  StoreUnavailable:
    "Check FLEETSYNC_TABLES, and that the app's identity has the role Storage Table Data Contributor. A new role takes minutes to be honoured.",
  SignInRefused: CHECK_IDENTITY,
  SignInUnavailable: CHECK_IDENTITY,
  StoredFormatTooNew: "Deploy the newer release that wrote the data.",
};

/** Transient whatever the cause, since the fault is not the caller's. It reaches callers who have shown no token. */
function notStarted({ code, target }: FleetsyncError): FleetsyncError {
  return new FleetsyncError("ServiceNotStarted", {
    problem: `fleetsync could not start (${code}${target ? `, ${target}` : ""}).`,
    remedy: `${START_REMEDIES[code] ?? ""} The service log has more.`.trim(),
    transient: true,
  });
}

/** The host logs whatever is thrown, and a library's own message may quote a secret value. */
export function safeToThrow(thrown: unknown): Error {
  const { code, message } = asFleetsyncError(thrown);
  return new Error(`${code}: ${message}`);
}
