import { jsonLogger } from "../shared/common/log.ts";
import { azureBackend, openService, type Service } from "../shared/service.ts";
import { readSettings } from "../shared/settings.ts";

export const log = jsonLogger((line, level) => console[level](line));

let opening: Promise<Service> | undefined;

/** Opened by the first invocation, so that loading the app connects to nothing. A failure is tried again by the next. */
export function service(): Promise<Service> {
  opening ??= open().catch((error: unknown) => {
    opening = undefined;
    log.error("fleetsync could not start.", { error });
    throw error;
  });
  return opening;
}

async function open(): Promise<Service> {
  return openService({ settings: readSettings(process.env), log, openBackend: azureBackend });
}
