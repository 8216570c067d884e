import { FleetsyncError } from "../../common/errors.ts";
import { hasToken, withToken, type RestartToken } from "./stamps.ts";
import type { Workload } from "./workload.ts";

/** A workload's status is part of it, so one that is rolling changes often. */
const ATTEMPTS = 5;

/**
 * Rolls the workload unless this token already has. `confirm` must throw if the token is no longer the newest: it
 * runs between the read and the write that the read fences, so a late worker cannot bring an older token back.
 * Resolves to whether the workload exists.
 */
export async function restartOnce(
  workload: Workload,
  token: RestartToken,
  confirm: () => Promise<void>,
): Promise<boolean> {
  for (let count = 0; count < ATTEMPTS; count++) {
    const observed = await workload.read();
    if (!observed) return false;
    if (hasToken(observed.stamp, token)) return true;
    await confirm();
    if (await observed.restart(withToken(observed.stamp, token))) return true;
  }
  throw new FleetsyncError("WorkloadChanged", {
    problem: `The ${workload.description} keeps changing while it is restarted.`,
    transient: true,
  });
}
