import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { afterExit } from "./cleanup.ts";

export interface ProcessSpec {
  /** What errors call it. */
  name: string;
  command: string;
  args?: string[];
  /** The whole environment. Default: ours. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Hears all that it prints. */
  onOutput?: (text: string) => void;
}

export interface RunningProcess {
  name: string;
  /** Undefined if the command could not be run. */
  pid: number | undefined;
  /** Gives the exit status, the signal's name, or why it could not be run. Never rejects. */
  exited: Promise<number | string>;
  /** The end of what it printed, on both streams. */
  logTail(): string;
  /** Signals it and its children, kills them if they linger, and resolves once it is gone. Safe to repeat. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const LOG_TAIL_CHARS = 4000;
const STOP_GRACE_MS = 10_000;

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // Nothing is left in the group.
  }
}

/** Starts a program that cannot outlive us. It gets a process group of its own, so that its children end with it. */
export function startProcess({ name, command, args = [], env, cwd, onOutput }: ProcessSpec): RunningProcess {
  const child = spawn(command, args, { env, cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const { pid } = child;
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => (log = (log + text).slice(-LOG_TAIL_CHARS)));
    if (onOutput) stream.on("data", onOutput);
  }
  if (pid !== undefined) {
    const cancelCleanup = afterExit('kill -s KILL -- "-$1"', String(pid));
    child.once("exit", () => {
      signalGroup(pid, "SIGKILL");
      cancelCleanup();
    });
  }
  const exited = new Promise<number | string>((resolve) => {
    child.once("error", (error) => resolve(error.message));
    child.once("close", (status, signal) => resolve(status ?? String(signal)));
    // A descendant that left the group may hold the pipes open for ever.
    child.once("exit", (status, signal) => setTimeout(resolve, 1000, status ?? String(signal)).unref());
  });
  const signalIfRunning = (signal: NodeJS.Signals): void => {
    if (child.exitCode === null && child.signalCode === null) signalGroup(pid, signal);
  };
  async function stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    signalIfRunning(signal);
    const deadline = setTimeout(signalIfRunning, STOP_GRACE_MS, "SIGKILL");
    await exited;
    clearTimeout(deadline);
  }
  return { name, pid, exited, logTail: () => log, stop };
}

function processFailed(running: RunningProcess, what: string): FleetsyncError {
  return new FleetsyncError("ProcessFailed", {
    problem: `${running.name} ${what}.`,
    remedy: `Its last output was:\n${running.logTail().trim() || "(nothing)"}`,
  });
}

/** Polls `isReady`, where a throw means "not yet". A process that ends or runs out of time is stopped and reported. */
export async function waitUntilReady(
  running: RunningProcess,
  isReady: () => boolean | Promise<boolean>,
  timeoutMs: number = 180_000,
): Promise<void> {
  let failure: string | undefined;
  const deadline = setTimeout(() => (failure ??= `was not ready after ${timeoutMs / 1000} s`), timeoutMs);
  void running.exited.then((end) => (failure ??= `ended before it was ready (${end})`));
  let probing = false;
  let ready = false;
  // The probe runs beside the loop, so that one which never answers cannot outlast the deadline.
  async function probe(): Promise<void> {
    probing = true;
    ready = await Promise.resolve()
      .then(isReady)
      .catch(() => false);
    probing = false;
  }
  while (!ready && !failure) {
    if (!probing) void probe();
    await sleep(100);
  }
  clearTimeout(deadline);
  if (!failure) return;
  await running.stop("SIGKILL");
  throw processFailed(running, failure);
}

/** Runs a program to its end, and throws unless it succeeds. */
export async function runProcess(spec: ProcessSpec): Promise<void> {
  const running = startProcess(spec);
  const end = await running.exited;
  if (end !== 0) throw processFailed(running, `failed (${end})`);
}

const handedOut = new Set<number>();

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/** A loopback port from below the range that the system assigns, where any new socket could take it before its server. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 200; attempt++) {
    const port = randomInt(12_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await canListen(port)) return port;
  }
  throw new FleetsyncError("NoFreePort", {
    problem: "No port could be opened on 127.0.0.1.",
    remedy: "Check that this user may listen on loopback.",
  });
}
