import { useEffect, useState } from "preact/hooks";
import { messageOf } from "./api.ts";

const LEAST_PAUSE_MS = 2000;

export interface Polled<Data> {
  /** The last that was read, which stays through a failure. */
  data?: Data;
  error?: string;
  refresh: () => void;
}

/** Reads now, and again after each pause, until `key` changes. A tab that is out of sight reads nothing. */
export function usePoll<Data>(key: string, load: () => Promise<Data>, pauseMs?: (data: Data) => number): Polled<Data> {
  const [result, setResult] = useState<{ key: string; data?: Data; error?: string }>({ key });
  const [round, setRound] = useState(0);
  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    async function poll(): Promise<void> {
      if (document.hidden) {
        return document.addEventListener("visibilitychange", () => void poll(), { once: true, signal: stop.signal });
      }
      let nextMs = LEAST_PAUSE_MS;
      try {
        const data = await load();
        nextMs = Math.max(nextMs, pauseMs?.(data) ?? 0);
        if (!stop.signal.aborted) setResult({ key, data });
      } catch (thrown) {
        const error = messageOf(thrown);
        if (!stop.signal.aborted) setResult((last) => ({ ...(last.key === key && last), key, error }));
      }
      if (!stop.signal.aborted) timer = window.setTimeout(() => void poll(), nextMs);
    }
    void poll();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, round]);
  return { ...(result.key === key && result), refresh: () => setRound((count) => count + 1) };
}
