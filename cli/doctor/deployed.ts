// `fleetsync doctor --url`: has a running service examine itself, and follows a probe through its queues and its timer.

import { setTimeout as sleep } from "node:timers/promises";
import { FleetsyncError, hasCode } from "../../shared/common/errors.ts";
import { check, type Check } from "../../shared/doctor/checks.ts";
import { Service } from "../client/service.ts";
import { serviceUrl } from "../client/session.ts";
import { isLive, warn } from "../client/terminal.ts";

const POLL_MS = 500;

interface Checks {
  checks: Check[];
}

export async function examineDeployed(address: string | undefined, timeoutSeconds: number): Promise<Check[]> {
  const deadlineMs = Date.now() + timeoutSeconds * 1000;
  const url = serviceUrl(address);
  // What is being examined may well be broken, and trying again would only put off saying so.
  const service = new Service(url, { tries: 1 });
  const started = await check("start", "Nothing else can be checked until it answers.", async () => {
    await service.get("/healthz").catch((error: unknown) => explainPath(url, error));
    return `${url.origin} has started: its settings are valid, and it has opened its store.`;
  });
  if (started.status === "failed") return [started];

  let probe: (Checks & { url: string }) | undefined;
  const signedIn = await check(
    "sign-in",
    "Nothing else can be checked until an Owner's token is accepted.",
    async () => {
      probe = (await service.call<typeof probe>("POST", "/doctor/probes").catch(explainRefusal)).body;
      return "The token is accepted, and is an Owner's.";
    },
  );
  if (!probe) return [started, signedIn];

  if (isLive(process.stderr)) warn([`Waiting up to ${timeoutSeconds} s for work to pass the queues and the timer.`]);
  const sent = probe;
  const found = await Promise.all([
    orFailure("probe", () => follow(service, sent, deadlineMs)),
    orFailure("checks", async () => (await service.get<Checks>("/doctor/checks")).checks),
  ]);
  return [started, signedIn, ...found.flat()];
}

/** The dashboard's address is the one that people have at hand. */
function explainPath({ href, origin, pathname }: URL, error: unknown): never {
  if (pathname === "/" || !(error instanceof FleetsyncError) || ![401, 404].includes(error.status)) throw error;
  throw new FleetsyncError("InvalidSetting", {
    problem: `${href} is not the service's root.`,
    remedy: `Try ${origin}.`,
  });
}

function explainRefusal(error: unknown): never {
  if (hasCode(error, "AuthorizationFailed")) {
    const remedy = "Or add that id to the service's setting FLEETSYNC_OWNERS.";
    throw new FleetsyncError(error.code, { problem: error.message, remedy });
  }
  if (!hasCode(error, "NotFound", "UnexpectedReply") || error.status !== 404) throw error;
  throw new FleetsyncError("FeatureNotSupported", {
    problem: "The service is of a release that cannot examine itself.",
    remedy: "Upgrade it, or run 'fleetsync doctor' with its settings.",
  });
}

/** A route by which the probe could not be sent keeps that verdict, and is not waited for. */
async function follow(service: Service, unsent: Checks & { url: string }, deadlineMs: number): Promise<Check[]> {
  for (;;) {
    const { checks } = await service.get<Checks>(unsent.url);
    const verdicts = checks.map((each) => unsent.checks.find(({ name }) => name === each.name) ?? each);
    const isAwaited = verdicts.some((each) => each.status === "failed" && !unsent.checks.includes(each));
    if (!isAwaited || Date.now() >= deadlineMs) return verdicts;
    await sleep(POLL_MS);
  }
}

/** A request that fails is reported as one failed check, beside those that other requests gave. */
async function orFailure(name: string, ask: () => Promise<Check[]>): Promise<Check[]> {
  let checks: Check[] | undefined;
  const asked = await check(name, "Mend that, and run this again.", async () => {
    checks = await ask();
    return "It answered.";
  });
  return checks ?? [asked];
}
