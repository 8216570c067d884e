import { z } from "zod";
import type { ProviderCode } from "../../common/error-codes.ts";
import { FleetsyncError, type ErrorDetail } from "../../common/errors.ts";
import { tryJson } from "../../common/json.ts";
import { excerpt } from "../../common/text.ts";
import { ForeignReply } from "../net/foreign-reply.ts";
import type { HttpReply } from "../net/transport.ts";

const Status = z.object({
  kind: z.literal("Status"),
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

/** Whether the API server itself gave one of these statuses. An admission webhook may refuse with any that it likes. */
export function isReply(error: unknown, ...statuses: number[]): error is KubernetesError {
  if (!(error instanceof KubernetesError) || error.code === "ClusterPolicyDenied") return false;
  return statuses.includes(error.replyStatus);
}

interface RefusedCall {
  cluster: string;
  what: string;
  quote: boolean;
}

/**
 * An API server refuses with a `Status`, and anything else is a `ForeignReply`. A 401 needs none, since a proxy that
 * checks the credential in its place means the same by it.
 * A server or a webhook may echo what it was sent, so its own words are used only when `quote` allows it.
 */
export function refusal(reply: HttpReply, call: RefusedCall): FleetsyncError {
  const status = Status.safeParse(tryJson(reply.text)).data;
  if (reply.status < 400 || (!status && reply.status !== 401)) {
    return new ForeignReply(call.cluster, "Kubernetes", reply.status);
  }
  const [code, detail] = classify(reply.status, status ?? { kind: "Status" }, call);
  const said = call.quote && status?.message ? ` It said: ${excerpt(status.message)}` : "";
  return new KubernetesError(code, reply.status, { ...detail, problem: detail.problem + said });
}

/** The 404 for a kind that the cluster lacks, which has no `Status`. */
export function notServed(call: RefusedCall): FleetsyncError {
  return new KubernetesError("ClusterRequestFailed", 404, {
    problem: `The cluster '${call.cluster}' refused to ${call.what} (404).`,
  });
}

function classify(
  code: number,
  status: Status,
  { cluster, what }: { cluster: string; what: string },
): [ProviderCode, ErrorDetail] {
  const { message = "", details } = status;
  const refused = `The cluster '${cluster}' refused to ${what}`;
  const opening = message.slice(0, 1000);
  if (/admission webhook .* denied|ValidatingAdmissionPolicy/.test(opening)) {
    const remedy = "Look at the cluster's admission policies and webhooks.";
    return ["ClusterPolicyDenied", { problem: `${refused}: a policy forbids it.`, remedy }];
  }
  if (code === 403 && /(exceeded|failed|status unknown for) quota/.test(opening)) {
    const remedy = "Raise the namespace's ResourceQuota, or make room under it.";
    return ["ClusterPolicyDenied", { problem: `${refused}: a quota forbids it.`, remedy }];
  }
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
  const fields = details?.causes?.flatMap(({ field = "" }) => /^[\w.[\]/-]{1,300}$/.exec(field)?.[0] ?? []) ?? [];
  const problem = `${refused} (${code}${fields.length > 0 ? `, about ${fields.slice(0, 5).join(", ")}` : ""}).`;
  return ["ClusterRequestFailed", { problem, transient: code >= 500 || [408, 409, 410].includes(code) }];
}
