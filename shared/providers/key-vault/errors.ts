import type { RestError } from "@azure/core-rest-pipeline";
import { FleetsyncError } from "../../common/errors.ts";
import { retryAfterMs } from "../net/transport.ts";

/** Key Vault asks for at least this when it throttles without saying how long. */
const DEFAULT_THROTTLE_MS = 1000;

/** `what` is such as `secret 'db-password'`. The vault's own message is never used. */
export function vaultError(cause: unknown, vault: string, what: string, nowMs: number): FleetsyncError {
  if (cause instanceof FleetsyncError) return cause;
  const { statusCode, response, details, code } = cause as RestError;
  if (statusCode === 404) {
    const remedy = "Create or recover it, or correct its name.";
    return new FleetsyncError("VaultObjectNotFound", {
      problem: `The vault '${vault}' has no ${what}.`,
      remedy,
      cause,
    });
  }
  // The SDKs show the inner code in different places, and under different spellings.
  if (statusCode === 403 && /(Secret|Key|Certificate)Disabled/.test(JSON.stringify(details) + response?.bodyAsText)) {
    const problem = `The ${what} in the vault '${vault}' is disabled.`;
    return new FleetsyncError("VaultObjectDisabled", { problem, remedy: "Enable it, or add a new version.", cause });
  }
  if (statusCode === 401 || statusCode === 403) {
    return new FleetsyncError("VaultAccessDenied", {
      problem: `The vault '${vault}' denies access to the ${what}.`,
      remedy: "Give the identity a role that reads it, and check the vault's firewall.",
      cause,
    });
  }
  if (statusCode === 429) {
    const waitMs = retryAfterMs(response?.headers.get("retry-after"), nowMs) ?? DEFAULT_THROTTLE_MS;
    const problem = `The vault '${vault}' is throttling requests.`;
    return new FleetsyncError("VaultThrottled", { problem, transient: true, retryAfterMs: waitMs, cause });
  }
  if (statusCode && statusCode >= 300 && statusCode < 500 && statusCode !== 408) {
    const problem = `The vault '${vault}' refused to read the ${what} (${statusCode}).`;
    return new FleetsyncError("VaultRequestFailed", { problem, cause });
  }
  return new FleetsyncError("VaultUnavailable", {
    problem: `The vault '${vault}' cannot be read (${statusCode ?? /^[A-Z_]+$/.exec(String(code))?.[0] ?? "no answer"}).`,
    remedy: "Check its name, and the network path to it.",
    transient: true,
    retryAfterMs: retryAfterMs(response?.headers.get("retry-after"), nowMs),
    cause,
  });
}
