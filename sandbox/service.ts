import { startProcess, waitUntilReady, type RunningProcess } from "./system/processes.ts";

export interface ServeSpec {
  /** The built `fleetsync` bin. */
  bin: string;
  data: string;
  /** Default: a free one. */
  port?: number;
  args?: string[];
  /** The whole environment. */
  env: NodeJS.ProcessEnv;
  onOutput?: (text: string) => void;
}

export type RunningService = RunningProcess & { url: string };

/** `fleetsync serve` as a child process, which is how it can be given a private CA to trust. */
export async function startServe({
  bin,
  data,
  port = 0,
  args = [],
  env,
  onOutput,
}: ServeSpec): Promise<RunningService> {
  let opening = "";
  let url: string | undefined;
  const running = startProcess({
    name: "fleetsync serve",
    command: process.execPath,
    args: [bin, "serve", "--port", String(port), "--data", data, ...args],
    env,
    onOutput(text) {
      url ??= /"fleetsync is listening\.","url":"([^"]+)"/.exec((opening += text))?.[1];
      onOutput?.(text);
    },
  });
  await waitUntilReady(running, () => url !== undefined);
  return { ...running, url: url ?? "" };
}
