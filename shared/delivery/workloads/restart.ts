import { targetChanged } from "../../clusters/ownership/fence.ts";
import { FleetsyncError, hasCode } from "../../common/errors.ts";
import type { Decision } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { hasToken, withToken, type RestartToken } from "./stamps.ts";
import type { ObservedWorkload, Workload } from "./workload.ts";

/**
 * Restarts the workload, unless its stamp already has this token. The caller must have stored the token in its
 * resource: a late worker with an older token then finds that the resource has changed, and stops before it writes.
 * Resolves to whether the workload exists. `justRead` saves the first read, if this pass has made one already.
 */
export async function restartOnce(
  workload: Workload,
  token: RestartToken,
  pass: ResourcePass<unknown>,
  justRead?: ObservedWorkload,
): Promise<boolean> {
  const unused = [justRead];
  async function read(): Promise<Decision<boolean>> {
    const observed = unused.pop() ?? (await workload.read());
    if (!observed || hasToken(observed.stamp, token)) return { result: !!observed };
    return {
      async write() {
        if (await observed.restart(withToken(observed.stamp, token))) return true;
        throw targetChanged(workload.description);
      },
    };
  }
  try {
    return await pass.apply({ watch: [], read });
  } catch (error) {
    if (!hasCode(error, "TargetChanged")) throw error;
    throw new FleetsyncError("WorkloadChanged", {
      problem: `The ${workload.description} keeps changing while it is restarted.`,
      transient: true,
    });
  }
}
