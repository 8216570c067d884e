import { execFileSync } from "node:child_process";
import { expect, inject, test } from "vitest";
import { mayConnect, mayLookUp } from "../support/guard-rules.ts";
import { withoutAmbientSettings } from "../support/testbed.ts";

test.each([undefined, "", "localhost", "LOCALHOST", "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"])(
  "%s is loopback",
  (host) => expect([mayConnect(host), mayLookUp(host)]).toEqual([true, true]),
);

test.each(["192.0.2.1", "128.0.0.1", "0.0.0.0", "2001:db8::1", "::ffff:192.0.2.1"])(
  "the address %s needs no name server, but may not be connected to",
  (host) => expect([mayConnect(host), mayLookUp(host)]).toEqual([false, true]),
);

test.each(["example.test", "localhost.example.test", "127.0.0.1.example.test"])("the name %s is refused", (host) =>
  expect([mayConnect(host), mayLookUp(host)]).toEqual([false, false]),
);

test("the guard and the CA are in place in a worker and in its children", () => {
  const report = `globalThis[Symbol.for("fleetsync.loopbackGuard")] + " " + process.env.NODE_EXTRA_CA_CERTS`;
  expect(Reflect.get(globalThis, Symbol.for("fleetsync.loopbackGuard"))).toBe(true);
  expect(execFileSync(process.execPath, ["-p", report], { encoding: "utf8" })).toBe(`true ${inject("tls").caFile}\n`);
});

test("a developer's own identity, proxy and service settings are dropped", () => {
  const kept = { PATH: "/bin", FLEETSYNC_CACHE_DIR: "/cache" };
  const ambient = { AZURE_CLIENT_ID: "a", https_proxy: "b", NO_PROXY: "c", IDENTITY_ENDPOINT: "d", FLEETSYNC_URL: "e" };
  expect(withoutAmbientSettings({ ...kept, ...ambient })).toEqual(kept);
});
