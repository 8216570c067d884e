import type { ProviderCode } from "../../common/error-codes.ts";
import { FleetsyncError, type ErrorDetail } from "../../common/errors.ts";
import { excerpt } from "../../common/text.ts";
import type { HttpReply } from "../net/transport.ts";

/** Nomad answers most bad input with a plain-text 500 too, so only a 500 with one of these texts is transient. */
const TRANSIENT_FAULT =
  /no cluster leader|no (known )?servers|not the leader|leadership (lost|transfer)|not ready|has not been initialized|raft is already shutdown|timed out|timeout|deadline (exceeded|reached)|connection (refused|reset)|broken pipe|\bEOF\b|failed to get conn|no path to node|session shutdown/i;

const POLICY_REFUSAL =
  /(is|are) not allowed in namespace|(hard|soft)-mandatory|: Result: false|quota \S* ?(limit )?(exceeded|exhausted)|exceeds? (the )?quota|job registration.* (disabled|rejected)/i;

/** A refusal by Nomad. */
export class NomadError extends FleetsyncError {
  readonly replyStatus: number;
  /** Private, because it may hold a secret value. Callers can only test it, with `says`. */
  readonly #replyText: string;

  constructor(code: ProviderCode, reply: Pick<HttpReply, "status" | "text">, detail: ErrorDetail) {
    super(code, detail);
    this.replyStatus = reply.status;
    this.#replyText = reply.text.slice(0, 2000);
  }

  says(pattern: RegExp): boolean {
    return pattern.test(this.#replyText);
  }
}

export function isNomadReply(error: unknown, ...statuses: number[]): error is NomadError {
  return error instanceof NomadError && statuses.includes(error.replyStatus);
}

export function nomadSays(error: unknown, pattern: RegExp): error is NomadError {
  return error instanceof NomadError && error.says(pattern);
}

/** Nomad's own words are used only when `quote` allows it, and never those of a 409, which holds a Variable's items. */
export function refusal(reply: HttpReply, call: { cluster: string; what: string; quote: boolean }): NomadError {
  const [code, detail] = classify(reply, call);
  const words = call.quote && [400, 404, 500].includes(reply.status) ? excerpt(reply.text).replace(/\.$/, "") : "";
  return new NomadError(code, reply, { ...detail, problem: detail.problem + (words && ` It said: ${words}.`) });
}

function classify(reply: HttpReply, { cluster, what }: { cluster: string; what: string }): [ProviderCode, ErrorDetail] {
  const { status } = reply;
  const text = status === 409 ? "" : reply.text.slice(0, 2000);
  const refused = `The cluster '${cluster}' refused to ${what}`;
  if (status === 401 || /ACL token (not found|expired)/i.test(text)) {
    const problem = `The cluster '${cluster}' does not accept fleetsync's credential.`;
    return ["ClusterAuthenticationFailed", { problem, remedy: "Give the cluster a new one." }];
  }
  if (status === 403 || /^(rpc error: )*Permission denied/.test(text)) {
    const remedy = "Check that the cluster's token is still valid, and that its ACL policy allows this.";
    return ["ClusterAccessDenied", { problem: `${refused}: access is denied.`, remedy }];
  }
  if (status === 501 || /unlicensed/i.test(text)) {
    return ["NomadEnterpriseRequired", { problem: `${refused}: that needs Nomad Enterprise.` }];
  }
  if (/No path to region/i.test(text)) {
    const problem = `The cluster '${cluster}' cannot reach the region that it was asked for.`;
    return ["NomadRegionNotFound", { problem, remedy: "Check the cluster's properties.region." }];
  }
  if (/nonexistent namespace|namespace \S+ does not exist/i.test(text)) {
    return ["NamespaceNotFound", { problem: `${refused}: the namespace does not exist.`, remedy: "Create it." }];
  }
  if (/no CSI plugin named|plugin \S+ (not found|does not exist)/i.test(text)) {
    return ["NomadPluginNotFound", { problem: `${refused}: its plugin is not running.`, remedy: "Run the plugin." }];
  }
  if (POLICY_REFUSAL.test(text)) {
    const remedy = "Look at the namespace's quota and capabilities, and at the cluster's Sentinel policies.";
    return ["ClusterPolicyDenied", { problem: `${refused}: a policy or a quota forbids it.`, remedy }];
  }
  const transient = status === 408 || status === 409 || (status >= 500 && TRANSIENT_FAULT.test(text));
  return [transient ? "ClusterRequestFailed" : "NomadRefused", { problem: `${refused} (${status}).`, transient }];
}
