import type { Environment } from "../environment.ts";

/** Something to try, as lines for a POSIX shell that has read the sandbox's `env` file. */
export interface Suggestion {
  title: string;
  commands: string[];
}

/** Does something with fleetsync and says what happens. It throws if that goes wrong, and else gives what to try next. */
export type Story = (environment: Environment, say: (line: string) => void) => Promise<Suggestion[]>;
