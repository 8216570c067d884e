#!/usr/bin/env node
import { FleetsyncError } from "../shared/common/errors.ts";
import { plainLines } from "./client/text.ts";
import { createProgram } from "./program/index.ts";

// A reader such as `head` may leave early. The work goes on, so that an apply is not cut off halfway.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await createProgram().parseAsync();
} catch (error) {
  if (!(error instanceof FleetsyncError)) throw error;
  process.stderr.write(`fleetsync: ${plainLines(error.message)}\n`);
  process.exit(1);
}
