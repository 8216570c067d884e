import type { Runtime, Timer } from "./runtime.ts";

/** Resolves early, and does not reject, when the signal is aborted. */
export function sleep(runtime: Runtime, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = runtime.setTimer(delayMs, wake);
    signal?.addEventListener("abort", wake);
    function wake(): void {
      timer.cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
}

/** Waits for the promise to end either way, but no longer than `limitMs`. */
export async function endedOrAfter(runtime: Runtime, promise: Promise<unknown>, limitMs: number): Promise<void> {
  let timer: Timer | undefined;
  const limit = new Promise<void>((resolve) => (timer = runtime.setTimer(limitMs, resolve)));
  await Promise.race([promise.catch(() => undefined), limit]);
  timer?.cancel();
}

/** `AbortSignal.timeout`, on the runtime's timers. */
export function timeoutSignal(runtime: Runtime, limitMs: number): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new DOMException("The call timed out.", "TimeoutError"));
  runtime.setTimer(limitMs, abort, { background: true });
  return controller.signal;
}
