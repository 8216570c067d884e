// What a process uses, from Linux's /proc, which costs the measured process nothing.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

type Running = { pid: number | undefined };

const CLOCK_TICK_MS = 10;

/** The most memory that was resident at once since the process started, in MB of 1,000,000 bytes. */
export function peakRssMb({ pid }: Running) {
  const [, kibibytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))!;
  return (Number(kibibytes) * 1024) / 1e6;
}

/** Processor time so far, in user and system mode. */
export function cpuMs({ pid }: Running) {
  const afterName = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ");
  return (Number(afterName[11]) + Number(afterName[12])) * CLOCK_TICK_MS;
}

/** Waits until the service has done its commits and events, which would otherwise slow the next arm down. */
export async function untilIdle(running: Running, quietMs = 1000) {
  for (let before = -Infinity; cpuMs(running) - before > 2 * CLOCK_TICK_MS; await sleep(quietMs)) {
    before = cpuMs(running);
  }
}
