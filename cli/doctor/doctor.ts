import { jsonLogger } from "../../shared/common/log.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { azureTargets, backendParts, type BackendParts } from "../../shared/service.ts";
import { readSettings } from "../../shared/settings.ts";
import { formatData } from "../client/terminal.ts";
import { plainLines } from "../client/text.ts";
import { check, formatChecks, type Check, type DoctorOptions } from "./checks.ts";
import { checkClusters, checkIdentity, checkTokens, checkVaults } from "./outside.ts";
import { checkQueues } from "./queues.ts";
import { checkSealingKey, checkStore, checkWork } from "./stored.ts";

export async function doctor(options: DoctorOptions): Promise<void> {
  const checks = await examine(options);
  const ok = checks.every(({ status }) => status !== "failed");
  const { output } = options;
  const text = output === "text" ? plainLines(formatChecks(checks)) : formatData({ ok, checks }, output);
  // Kept-alive connections would hold the process open.
  process.stdout.write(text, () => process.exit(ok ? 0 : 1));
}

/** Every check runs that can, so that one run shows all that is wrong. */
async function examine(options: DoctorOptions): Promise<Check[]> {
  let parts: BackendParts | undefined;
  const settings = await check(
    "settings",
    "Correct that setting, in the environment that serve runs with.",
    async () => {
      const read = readSettings(process.env);
      if (options.backend === "azure") azureTargets(read);
      const runtime = systemRuntime();
      parts = backendParts(
        runtime,
        read,
        jsonLogger(runtime, () => undefined),
      );
      return `All are valid for the ${options.backend} backend.`;
    },
  );
  if (!parts) return [settings];
  const { result, installation } = await checkStore(options, parts);
  const others = await Promise.all([
    options.backend === "azure" ? checkQueues(parts) : [],
    checkWork(installation),
    checkIdentity(parts),
    checkTokens(parts),
    checkSealingKey(options, parts, installation),
    checkVaults(parts, installation),
    checkClusters(installation),
  ]);
  return [settings, result, ...others.flat()];
}
