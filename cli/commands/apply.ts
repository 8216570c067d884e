import { labelOf, problemOf, provisioningState } from "../client/kinds.ts";
import { Service } from "../client/service.ts";
import { warn } from "../client/terminal.ts";
import { readManifests } from "../manifests/manifest.ts";
import { plan, type Step } from "../manifests/plan.ts";
import { finish, write } from "../manifests/write.ts";
import { followRollout } from "./rollout-view.ts";

export interface ApplyOptions {
  filename: string[];
  wait?: boolean;
  force?: boolean;
  timeout: number;
}

export async function apply({ filename, wait, force, timeout }: ApplyOptions): Promise<void> {
  const input = await readManifests(filename);
  const service = new Service();
  const planned = await plan(service, input);
  const steps = planned.map((step): Step => (force && step.action === "none" ? { ...step, action: "update" } : step));
  const written = await write(service, steps);
  if (!written.accepted) process.exitCode = 1;
  if (!wait) return steps.forEach(warnIfFailed);

  const deadlineMs = Date.now() + timeout * 1000;
  const { ok, placements } = await finish(written, deadlineMs);
  if (!ok) process.exitCode = 1;
  for (const { id } of placements) if (!(await followRollout(service, id, { deadlineMs }))) process.exitCode = 1;
}

function warnIfFailed({ id, action, live }: Step): void {
  if (action !== "none" || !live || provisioningState(live) !== "Failed") return;
  warn([`${labelOf(id)} has failed, and each sweep tries again; --force tries now. ${problemOf(live)?.message ?? ""}`]);
}
