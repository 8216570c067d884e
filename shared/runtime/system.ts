import { generateKeyPairSync, randomBytes, randomUUID } from "node:crypto";
import type { Runtime } from "./runtime.ts";

/** The machine's own clocks and randomness. A host makes one when it starts, and passes it down. */
export function systemRuntime(): Runtime {
  return {
    instanceId: randomUUID().slice(0, 13),
    nowMs: () => Date.now(),
    monotonicMs: () => performance.now(),
    setTimer(delayMs, run, options) {
      const timer = setTimeout(run, delayMs);
      if (options?.background) timer.unref();
      return { cancel: () => clearTimeout(timer) };
    },
    nextTurn: (run) => void setImmediate(run),
    random: () => Math.random(),
    randomBytes: (count) => randomBytes(count),
    randomUuid: () => randomUUID(),
    randomRsaKey: (modulusLength) =>
      generateKeyPairSync("rsa", { modulusLength }).privateKey.export({ type: "pkcs1", format: "pem" }).toString(),
  };
}
