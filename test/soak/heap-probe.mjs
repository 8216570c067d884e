// Preloaded into each instance. Resident memory mostly shows when V8 last collected, so this collects first.
import process from "node:process";
import { setInterval } from "node:timers";

const hoard = [];

setInterval(() => {
  if (process.env.SOAK_HOARD) hoard.push(new Array(500_000).fill(0.5));
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  const atMs = Date.now();
  const sample = { pid: process.pid, atMs, liveMb: (heapUsed + external) / 1e6, rssMb: rss / 1e6 };
  process.stdout.write(`heap-probe ${JSON.stringify(sample)}\n`);
}, 8000).unref();
