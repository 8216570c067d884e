import { Socket } from "node:net";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { tickPeriodSeconds } from "../../functions/tick-period.ts";
import { LOST_AFTER_MS } from "../../shared/engine/work/housekeeping.ts";
import { keys } from "../../shared/engine/store/keys.ts";
import { startWorld } from "../support/use-world.ts";
import { startFunctions, storeOf } from "./support.ts";

test("loading the entry needs no setting, connects to nothing, and registers every trigger", () => {
  const connect = vi.spyOn(Socket.prototype, "connect");
  const queue = (queueName: string) => ({ type: "serviceBusTrigger", queueName, connection: "FLEETSYNC_BUS" });
  expect(startFunctions({}).triggers).toMatchObject({
    "http-subscriptions": { type: "httpTrigger", route: "subscriptions/{*path}" },
    "queue-work": queue("work"),
    "queue-requests": queue("requests"),
    "queue-vault-events": queue("vault-events"),
    "event-grid": { type: "eventGridTrigger" },
    tick: { type: "timerTrigger", schedule: "*/30 * * * * *" },
  });
  expect(connect).not.toHaveBeenCalled();
});

test("an app that cannot start answers 503 with the setting, keeps its messages, and starts once it can", async () => {
  const world = await startWorld({ backend: "azure", idle: true });
  const host = startFunctions({ ...world.settings, FLEETSYNC_SWEEP_SECONDS: "soon" });
  const health = () => host.send(new Request("https://app.example/healthz"));
  const refused = await health();
  expect([refused.status, await refused.text()]).toEqual([503, expect.stringContaining("FLEETSYNC_SWEEP_SECONDS")]);
  await expect(host.deliver("requests", Buffer.from('{"requestId": "r"}'))).rejects.toThrow("ServiceNotStarted");
  await expect(host.eventGrid({})).rejects.toThrow("ServiceNotStarted");
  await expect(host.tick()).rejects.toThrow("ServiceNotStarted");
  vi.stubEnv("FLEETSYNC_SWEEP_SECONDS", "300");
  expect((await health()).status).toBe(200);

  const store = await storeOf(world);
  const sweepsAfter = async (agoMs: number) => {
    const value = { startedAtMs: Date.now() - agoMs };
    await store.commit([{ kind: "put", key: keys.lastSweep, value }]);
    await host.tick();
    return (await store.get<typeof value>(keys.lastSweep))!.value.startedAtMs !== value.startedAtMs;
  };
  // The tick before the period ends starts no sweep, and the one that ends it does, even when it is a little early.
  expect([await sweepsAfter(270_000), await sweepsAfter(295_000)]).toEqual([false, true]);
});

test("the timer keeps any sweep period within 5%, and resends lost work within a minute", () => {
  const holds = (sweep: number) => {
    const tick = tickPeriodSeconds(sweep);
    expect(60 % tick).toBe(0);
    expect(Math.abs(Math.ceil((sweep - tick / 2) / tick) * tick - sweep)).toBeLessThanOrEqual(sweep / 20);
    expect(LOST_AFTER_MS + tick * 1000).toBeLessThan(60_000);
  };
  fc.assert(fc.property(fc.oneof(fc.integer({ min: 1, max: 700 }), fc.integer({ min: 1, max: 604_800 })), holds), {
    seed: 1,
    numRuns: 500,
  });
  expect(startFunctions({ FLEETSYNC_SWEEP_SECONDS: "45" }).triggers.tick.schedule).toBe("*/15 * * * * *");
});
