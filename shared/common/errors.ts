import type { ErrorCode, UnlistedCode } from "./error-codes.ts";

export interface ErrorDetail {
  /** What is wrong, as a sentence. It names objects and fields, never a secret value. */
  problem: string;
  /** What the reader can do about it. */
  remedy?: string;
  /** The HTTP status when the error answers a request. Default: 503 if transient, else 400. */
  status?: number;
  /** The field at fault, such as `properties.namespace`. */
  target?: string;
  /** Whether trying again, with nothing changed by a person, may help. */
  transient?: boolean;
  /** The least wait before the next try, when the other side asked for one. */
  retryAfterMs?: number;
  details?: ErrorBody[];
  /** Kept for debuggers. It may quote a value, so it is never logged, stored or rendered. */
  cause?: unknown;
}

/** ARM's error shape: the only form in which an error is stored, logged, published or returned. */
export interface ErrorBody {
  /** A body that is read from the store, or from a reply, may be a newer release's. */
  code: ErrorCode | UnlistedCode;
  message: string;
  target?: string;
  details?: ErrorBody[];
}

/** An error whose message is safe to show. Callers branch on `code`, never on wording. */
export class FleetsyncError extends Error {
  override readonly name = "FleetsyncError";
  readonly code: ErrorCode;
  readonly status: number;
  readonly target: string | undefined;
  readonly transient: boolean;
  readonly retryAfterMs: number | undefined;
  readonly details: ErrorBody[] | undefined;

  constructor(code: ErrorCode, detail: ErrorDetail) {
    super(detail.remedy ? `${detail.problem} ${detail.remedy}` : detail.problem, { cause: detail.cause });
    this.code = code;
    this.transient = detail.transient ?? false;
    this.status = detail.status ?? (this.transient ? 503 : 400);
    this.target = detail.target;
    this.retryAfterMs = detail.retryAfterMs;
    this.details = detail.details;
  }

  toBody(): ErrorBody {
    const { code, message, target, details } = this;
    return { code, message, ...(target && { target }), ...(details && { details }) };
  }
}

/** Anything unrecognised gets a generic message, because a library's own may quote its input. */
export function asFleetsyncError(error: unknown): FleetsyncError {
  if (error instanceof FleetsyncError) return error;
  return new FleetsyncError("InternalServerError", {
    problem: "fleetsync met an unexpected error.",
    remedy: "Look in the service log for the correlation id.",
    status: 500,
    transient: true,
    cause: error,
  });
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is FleetsyncError {
  return error instanceof FleetsyncError && codes.includes(error.code);
}

/** A 400 that names the field at fault. `problem` continues the sentence: "must be a URL". */
export function invalidField(target: string, problem: string): FleetsyncError {
  return new FleetsyncError("InvalidRequestContent", { problem: `${target} ${problem}.`, target });
}
