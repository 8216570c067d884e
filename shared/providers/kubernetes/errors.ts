import { z } from "zod";
import type { ProviderCode } from "../../common/error-codes.ts";
import { FleetsyncError, type ErrorDetail } from "../../common/errors.ts";
import { excerpt } from "../../common/text.ts";
import type { HttpReply } from "../net/transport.ts";

const Status = z.object({
  message: z.string().optional(),
  details: z
    .object({
      kind: z.string().optional(),
      causes: z.array(z.object({ reason: z.string().optional(), field: z.string().optional() })).optional(),
    })
    .optional(),
});
type Status = z.output<typeof Status>;

/** A refusal by an API server. */
class KubernetesError extends FleetsyncError {
  readonly replyStatus: number;

  constructor(code: ProviderCode, replyStatus: number, detail: ErrorDetail) {
    super(code, detail);
    this.replyStatus = replyStatus;
  }
}

export function isReply(error: unknown, ...statuses: number[]): error is KubernetesError {
  return error instanceof KubernetesError && statuses.includes(error.replyStatus);
}

/** A server or a webhook may echo what it was sent, so its own words are used only when `quote` allows it. */
export function refusal(reply: HttpReply, call: { cluster: string; what: string; quote: boolean }): KubernetesError {
  const status = readStatus(reply.text);
  const [code, detail] = classify(reply.status, status, call);
  const said = call.quote && status.message ? ` It said: ${excerpt(status.message)}` : "";
  return new KubernetesError(code, reply.status, { ...detail, problem: detail.problem + said });
}

function readStatus(text: string): Status {
  try {
    return Status.parse(JSON.parse(text));
  } catch {
    return {};
  }
}

function classify(
  code: number,
  status: Status,
  { cluster, what }: { cluster: string; what: string },
): [ProviderCode, ErrorDetail] {
  const { message = "", details } = status;
  const refused = `The cluster '${cluster}' refused to ${what}`;
  if (code === 401) {
    const problem = `The cluster '${cluster}' does not accept fleetsync's credential.`;
    return ["ClusterAuthenticationFailed", { problem, remedy: "Give the cluster a new one." }];
  }
  if (details?.causes?.some((cause) => cause.reason === "NamespaceTerminating")) {
    return ["NamespaceTerminating", { problem: `${refused}: the namespace is being deleted.` }];
  }
  if (code === 404 && details?.kind === "namespaces") {
    return ["NamespaceNotFound", { problem: `${refused}: the namespace does not exist.`, remedy: "Create it." }];
  }
  const [, verb, resource] = /\bcannot ([a-z]+) resource "([a-z/]+)"/.exec(message) ?? [];
  if (code === 403 && verb) {
    const remedy = `Grant fleetsync's account '${verb}' on '${resource}'.`;
    return ["ClusterAccessDenied", { problem: `${refused}: access is denied.`, remedy }];
  }
  if (/admission webhook .* denied|ValidatingAdmissionPolicy|exceeded quota/.test(message.slice(0, 1000))) {
    const remedy = "Look at the cluster's admission policies, webhooks and quotas.";
    return ["ClusterPolicyDenied", { problem: `${refused}: a policy forbids it.`, remedy }];
  }
  if (code >= 300 && code < 400) {
    const problem = `The cluster '${cluster}' answered with a redirect, which fleetsync does not follow.`;
    return ["ClusterRedirected", { problem, remedy: "Give the API server's own address." }];
  }
  const fields = details?.causes?.flatMap(({ field = "" }) => /^[\w.[\]/-]{1,300}$/.exec(field)?.[0] ?? []) ?? [];
  const problem = `${refused} (${code}${fields.length > 0 ? `, about ${fields.slice(0, 5).join(", ")}` : ""}).`;
  return ["ClusterRequestFailed", { problem, transient: code >= 500 || code === 408 || code === 409 }];
}
