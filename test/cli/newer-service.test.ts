import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { Service } from "../../cli/client/service.ts";
import { isRefusal } from "../../cli/manifests/plan.ts";

test("a refusal with a code that this release does not list keeps the service's code and words", async () => {
  const error = { code: "FleetFrozen", message: "The fleet is frozen.", target: "properties.fleetId" };
  const server = createServer((_, response) => response.writeHead(409).end(JSON.stringify({ error })));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void (server.close(), vi.unstubAllEnvs()));
  vi.stubEnv("FLEETSYNC_URL", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  vi.stubEnv("FLEETSYNC_TOKEN", "token");

  const thrown = await new Service().get("/anything").catch((refusal) => refusal);
  expect(isRefusal(thrown)).toBe(true);
  expect(thrown.toBody()).toEqual(error);
});
