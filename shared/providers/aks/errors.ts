import { z } from "zod";
import type { ProviderCode } from "../../common/error-codes.ts";
import { FleetsyncError, type ErrorDetail } from "../../common/errors.ts";
import { excerpt } from "../../common/text.ts";
import { AzureError } from "./wire.ts";

/** An answer from ARM or AKS that is not a success. */
export class AksRefusal extends FleetsyncError {
  readonly replyStatus: number;

  constructor(code: ProviderCode, replyStatus: number, detail: ErrorDetail) {
    super(code, detail);
    this.replyStatus = replyStatus;
  }
}

/** Nothing secret is ever sent to AKS, so its own words are safe to repeat. */
export function quote(azureError: AzureError | null | undefined): string {
  const said = [azureError?.code, azureError?.message].filter(Boolean).join(": ");
  return said ? ` It said: ${excerpt(said)}` : "";
}

export function refusal(reply: { status: number; body: unknown; retryAfterMs?: number }, what: string): AksRefusal {
  const { status, body, retryAfterMs } = reply;
  const azureError = z.object({ error: AzureError }).safeParse(body).data?.error ?? AzureError.safeParse(body).data;
  const problem = `Azure refused to ${what} (${status}).${quote(azureError)}`;
  const [code, detail] = classify(status);
  return new AksRefusal(code, status, { problem, retryAfterMs, ...detail });
}

function classify(status: number): [ProviderCode, Partial<ErrorDetail>] {
  if (status === 401 || status === 403) {
    return ["AksAccessDenied", { remedy: "Give fleetsync's identity the Azure role that this needs." }];
  }
  if (status === 404) return ["AksClusterNotFound", { remedy: "Check the cluster's id." }];
  if (status === 409 || status === 412) return ["AksClusterBusy", { transient: true }];
  if (status === 429) return ["AksThrottled", { transient: true }];
  if (status === 408 || status >= 500) return ["AksUnreachable", { transient: true }];
  return ["AksRequestRefused", {}];
}
