import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { AUDIENCE, ENTRA_SETTINGS, OWNER } from "../authorization/support.ts";
import { startFunctions } from "../azure/support.ts";
import { ApiClient } from "../support/api-client.ts";
import { startWorld } from "../support/use-world.ts";

test("both hosts serve the same files with no token, under a strict policy, and the same routes beside them", async () => {
  const world = await startWorld({ backend: "azure", env: ENTRA_SETTINGS });
  const token = await world.entra.issueToken({ aud: AUDIENCE, oid: OWNER });
  const host = startFunctions(world.settings);
  const functions = new ApiClient("https://app.example", token, host.send);
  const fetchFrom = (api: ApiClient, path: string, headers = {}) =>
    api.call("GET", path, undefined, { token: null, headers });

  const { text: page } = await fetchFrom(functions, "/ui/");
  const linked = [...page.matchAll(/(?:href|src)="([^"]+)"/g)].map(([, path]) => path);
  expect(linked).toEqual(["/ui/icon.svg", "/ui/style.css", "/ui/main.js"]);
  for (const path of ["/ui/", "/ui/config.json", ...linked]) {
    const [served, hosted] = [await fetchFrom(world.api, path), await fetchFrom(functions, path)];
    expect([served.status, hosted.status, hosted.text]).toEqual([200, 200, served.text]);
    const policy = hosted.headers.get("content-security-policy");
    expect(policy).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(policy).not.toMatch(/unsafe|\*|https?:|data:/);
    expect((await fetchFrom(functions, path, { "if-none-match": served.headers.get("etag") })).status).toBe(304);
  }
  for (const path of ["/ui/absent.js", "/ui/constructor", "/ui/..%2Fpackage.json"]) {
    expect((await fetchFrom(world.api, path)).status).toBe(404);
  }

  expect(await functions.get("/openapi.json")).toEqual(await world.api.get("/openapi.json"));
  expect((await functions.call("GET", "/metrics")).text).toContain("fleetsync_queue_depth ");
  const headers = { authorization: `Bearer ${token}`, "accept-encoding": "br, gzip" };
  const packed = await host.send(new Request("https://app.example/inventory", { headers }));
  expect(gunzipSync(await packed.arrayBuffer()).toString()).toBe('{"value":[]}');
});
