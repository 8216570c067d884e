import { FleetsyncError } from "../../common/errors.ts";

/**
 * A reply that is not the platform's own, such as a proxy's error page or a sign-in redirect. Whatever its status, it
 * says nothing about the object that was asked for. It is transient, since the proxy may only be between two states.
 */
export class ForeignReply extends FleetsyncError {
  readonly replyStatus: number;

  constructor(cluster: string, platform: "Kubernetes" | "Nomad", status: number) {
    const isRedirect = status >= 300 && status < 400;
    super(isRedirect ? "ClusterRedirected" : "ClusterRequestFailed", {
      problem: isRedirect
        ? `The cluster '${cluster}' answered with a redirect, which fleetsync does not follow.`
        : `The address of the cluster '${cluster}' does not answer as ${platform} does (${status}).`,
      remedy: "Check that the address is the server's own, and look at any proxy before it.",
      transient: true,
    });
    this.replyStatus = status;
  }
}

/**
 * For the first question to a cluster, whose answer shows whether the address is right. A request that gave a wrong one
 * should fail at once, and not after the operation timeout. A proxy's 5xx only says that the server behind it is away.
 */
export function asWrongAddress(error: unknown): never {
  if (!(error instanceof ForeignReply) || error.replyStatus >= 500) throw error;
  throw new FleetsyncError(error.code, { problem: error.message });
}
