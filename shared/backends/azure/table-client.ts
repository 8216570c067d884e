import { TableClient } from "@azure/data-tables";
import { FleetsyncError } from "../../common/errors.ts";
import { backoffMs, withJitter, type Backoff } from "../../runtime/backoff.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { sleep, timeoutSignal } from "../../runtime/waiting.ts";
import { describeFailure, failureOf, isDenied, type Failure } from "./failures.ts";
import { TABLE_NAME } from "./names.ts";
import { checkTransport, connectionFields, invalidSetting, parseUrl, type AzureTarget } from "./targets.ts";

const SETTING = "FLEETSYNC_TABLES";
const MAX_RETRIES = 3;
const BACKOFF: Backoff = { firstMs: 75, factor: 4, longestMs: 1200 };
const LONGEST_RETRY_AFTER_MS = 2000;

/** Makes one request. It must pass these options on to the SDK. */
type Request<Result> = (client: TableClient, options: { abortSignal: AbortSignal }) => Promise<Result>;

/**
 * The SDK's client with a timeout on each request, and our retries in place of its own, which repeat writes blindly.
 * They cannot be left to the engine: an HTTP request has no job behind it, the engine's own retry is a write to this
 * table, and a commit in doubt is settled by a read that has to get through.
 */
export class Table {
  readonly #runtime: Runtime;
  readonly #client: TableClient;
  readonly #timeoutMs: number;

  constructor(runtime: Runtime, target: AzureTarget, timeoutMs: number) {
    this.#runtime = runtime;
    this.#client = createClient(target);
    this.#timeoutMs = timeoutMs;
  }

  /** For a request that is safe to repeat. It rejects with the SDK's error. */
  repeatable<Result>(request: Request<Result>): Promise<Result> {
    return this.#send(request, (failure) => wasTurnedAway(failure) || isInDoubt(failure));
  }

  /** Sends again only what certainly had no effect. It rejects with the SDK's error. */
  atMostOnce<Result>(request: Request<Result>): Promise<Result> {
    return this.#send(request, wasTurnedAway);
  }

  async #send<Result>(request: Request<Result>, mayRepeat: (failure: Failure) => boolean): Promise<Result> {
    const runtime = this.#runtime;
    const deadlineMs = runtime.monotonicMs() + 1.5 * this.#timeoutMs;
    for (let attempt = 0; ; attempt++) {
      try {
        return await request(this.#client, { abortSignal: timeoutSignal(runtime, this.#timeoutMs) });
      } catch (error) {
        const failure = failureOf(error);
        const { retryAfterMs = 0 } = failure;
        const outOfPatience = retryAfterMs > LONGEST_RETRY_AFTER_MS || runtime.monotonicMs() > deadlineMs;
        if (attempt === MAX_RETRIES || outOfPatience || !mayRepeat(failure)) throw error;
        await sleep(runtime, Math.max(retryAfterMs, withJitter(runtime, backoffMs(BACKOFF, attempt))));
      }
    }
  }
}

function wasTurnedAway({ status, code }: Failure): boolean {
  return status === 429 || status === 503 || ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(code);
}

/** Whether the service may have carried the request out all the same. */
export function isInDoubt(failure: Failure): boolean {
  const { status } = failure;
  if (wasTurnedAway(failure) || isDenied(failure)) return false;
  return status === undefined || status < 300 || status === 408 || status >= 500;
}

/** A missing table is a 404 too, and must never be taken for a missing row. */
export function isRowMissing({ status, code }: Failure): boolean {
  return status === 404 && code !== "TableNotFound";
}

export function storeUnavailable(cause: unknown): FleetsyncError {
  if (cause instanceof FleetsyncError) return cause;
  const failure = failureOf(cause);
  return new FleetsyncError("StoreUnavailable", {
    problem: `The table '${TABLE_NAME}' cannot be used (${describeFailure(failure)}).`,
    remedy: isDenied(failure)
      ? `Check the key in ${SETTING}, or give the service's identity the role Storage Table Data Contributor.`
      : `Try again, and if it lasts, check ${SETTING} and the storage account.`,
    transient: true,
    retryAfterMs: failure.retryAfterMs,
    cause,
  });
}

function createClient({ target, credential }: AzureTarget): TableClient {
  const text = target.trim();
  const options = { retryOptions: { maxRetries: 0 } };
  if (connectionFields(text)) {
    // Only the SDK knows every way in which a connection string gives its address, so ask a client that is never used.
    const url = parseUrl(SETTING, fromConnectionString(text, {}).url);
    return fromConnectionString(text, { ...options, ...checkTransport(SETTING, url) });
  }
  const url = parseUrl(SETTING, text);
  if (checkTransport(SETTING, url).allowInsecureConnection) {
    throw invalidSetting(SETTING, "must be a connection string to use plain http, as Entra tokens need https");
  }
  if (url.search || url.username) throw invalidSetting(SETTING, "must be a bare endpoint or a connection string");
  return new TableClient(url.href.replace(/\/+$/, ""), TABLE_NAME, credential(), options);
}

function fromConnectionString(text: string, options: object): TableClient {
  try {
    return TableClient.fromConnectionString(text, TABLE_NAME, options);
  } catch {
    throw invalidSetting(SETTING, "is not a storage connection string with an account key or a signature");
  }
}
