// A worker runs one file after another, so none may leave anything changed for the next.
import { afterAll, vi } from "vitest";

afterAll(() => void vi.useRealTimers().unstubAllEnvs().restoreAllMocks());
