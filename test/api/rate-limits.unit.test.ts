import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Service } from "../../cli/client/service.ts";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";
import { createApi } from "../../shared/api/app.ts";
import { jsonLogger } from "../../shared/common/log.ts";
import { TokenBucket, type Rate } from "../../shared/runtime/token-bucket.ts";
import { named, setUp } from "../engine/lamps.ts";
import { ApiClient } from "../support/api-client.ts";

/** An API that takes any token as the name of an Owner, with one limit for each kind of traffic. */
async function limitedTo(rate: Rate) {
  const lamps = await setUp(async () => ({ kind: "done" }));
  await lamps.add(["lamp"], "switch");
  const send = createApi({
    engine: lamps.engine,
    authenticators: [async (id) => ({ id, type: "User", scopes: ["/"], may: () => true })],
    topicsOf: () => ["switch"],
    log: jsonLogger(lamps.engine.runtime, () => undefined),
    rateLimits: { reads: rate, writes: rate, events: rate },
  });
  const flip = lamps.path("lamp").replace("?", "/flip?");
  return { ...lamps, send, flip, as: (caller: string) => new ApiClient("https://fleetsync.test", caller, send) };
}

test("a caller who floods gets 429 with Retry-After, and nobody else does, nor that caller's other traffic", async () => {
  const { as, path, flip } = await limitedTo({ burst: 3, perSecond: 0.01 });
  const statuses = [];
  for (let count = 0; count < 4; count++) statuses.push((await as("noisy").call("GET", path("lamp"))).status);
  expect(statuses).toEqual([200, 200, 200, 429]);
  const { headers, body } = await as("noisy").call("GET", path("lamp"));
  expect(body.error.code).toBe("TooManyRequests");
  expect(Number(headers.get("retry-after"))).toBeGreaterThan(0);
  expect(Number(headers.get("retry-after"))).toBeLessThanOrEqual(100);
  expect((await as("quiet").call("GET", path("lamp"))).status).toBe(200);
  expect((await as("noisy").call("POST", flip, {})).status).toBe(200);
});

test("a batch counts as its events, and is either stored whole or refused whole", async () => {
  const { as, jobs } = await limitedTo({ burst: 3, perSecond: 0.01 });
  const batch = named(10).map(() => ({ eventType: "any", data: {} }));
  expect((await as("grid").call("POST", "/events", batch)).status).toBe(200);
  expect((await as("grid").call("POST", "/events", batch.slice(0, 1))).status).toBe(429);
  expect(await jobs()).toHaveLength(1);
});

test("the command line waits as it is told, and then sends even an action again", async () => {
  const { send, flip, api } = await limitedTo({ burst: 1, perSecond: 1 });
  const statuses: number[] = [];
  const handle = getRequestListener(
    (request) => send(request).then((response) => (statuses.push(response.status), response)),
    { overrideGlobalObjects: false },
  );
  const { url, stop } = await listenOnLoopback(
    createServer((request, response) => void handle(request, response)),
    "http",
  );
  onTestFinished(() => (vi.unstubAllEnvs(), stop()));
  vi.stubEnv("FLEETSYNC_URL", url);
  vi.stubEnv("FLEETSYNC_TOKEN", "token");
  const service = new Service();
  await Promise.all([service.call("POST", flip, {}), service.call("POST", flip, {})]);
  expect(statuses.sort()).toEqual([200, 200, 429]);
  expect((await api.events()).filter(({ type }) => type.endsWith("ActionSuccess"))).toHaveLength(2);
});

test("a bucket lets through no more than its burst and its rate, and always admits whoever has waited as told", () => {
  const property = fc.property(fc.array(fc.nat(300), { maxLength: 100 }), (gapsMs) => {
    let [now, admitted] = [0, 0];
    const bucket = new TokenBucket({ monotonicMs: () => now }, { burst: 5, perSecond: 4 });
    for (const gapMs of gapsMs) {
      now += gapMs;
      if (bucket.waitMs() > 0) continue;
      bucket.take();
      expect(++admitted).toBeLessThanOrEqual(5 + now / 250);
    }
    now += bucket.waitMs();
    expect(bucket.waitMs()).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
