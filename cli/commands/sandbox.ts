import { realpathSync } from "node:fs";
import { startEnvironment, type Environment } from "../../sandbox/environment.ts";
import { openPlayground } from "../../sandbox/playground/playground.ts";
import { stories } from "../../sandbox/stories/index.ts";
import type { Suggestion } from "../../sandbox/stories/story.ts";
import { FleetsyncError } from "../../shared/common/errors.ts";

export interface SandboxOptions {
  once?: boolean;
}

const say = (line: string): void => void process.stdout.write(`${line}\n`);

/** A signal before the sandbox is up simply ends this process, and what it started is made to end with it. */
export async function sandbox({ once }: SandboxOptions): Promise<void> {
  const environment = await startEnvironment({ bin: realpathSync(process.argv[1] ?? ""), say });
  try {
    await Promise.race([run(environment, once), serviceEnded(environment)]);
  } finally {
    await environment.stop();
  }
  say(once ? "\nIt worked. Run it without --once to play with it." : "\nThe sandbox has stopped.");
}

async function run(environment: Environment, once: boolean | undefined): Promise<void> {
  const suggestions: Suggestion[] = [];
  for (const story of stories) suggestions.push(...(await story(environment, say)));
  if (once) return;
  const howToPlay = await openPlayground(environment, suggestions, say);
  await new Promise((resolve) => {
    // Not `once`: under npm one Ctrl-C arrives twice, from the terminal and from npm.
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, resolve);
    say(howToPlay);
  });
}

async function serviceEnded({ service }: Environment): Promise<never> {
  const end = await service.exited;
  throw new FleetsyncError("ProcessFailed", {
    problem: `${service.name} ended (${end}).`,
    remedy: `Its last output was:\n${service.logTail().trim()}`,
  });
}
