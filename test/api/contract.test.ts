import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { classBody, ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const world = useWorld();
const call = (...request: Parameters<typeof world.api.call>) => world.api.call(...request);
const newClass = (group = world.group) => ids.providerClass(group, unique("class"));
const body = (more: object = {}) => ({ ...classBody(world, ["db"]), ...more });
const VERSION = "2024-08-21-preview";

describe("long-running operations", () => {
  test("PUT answers 201 and then 200, with the desired state and a status URL on the caller's host", async () => {
    const id = newClass();
    const created = await call("PUT", id, body({ name: "ignored" }), { headers: { "x-forwarded-proto": "https" } });
    expect(created).toMatchObject({
      status: 201,
      body: { id, name: id.split("/").at(-1), properties: { provisioningState: "Creating" } },
    });
    expect(created.headers.get("azure-asyncoperation")).toContain(
      world.api.url.replace("http:", "https:") + world.subscription,
    );
    expect(await world.api.ended(created)).toMatchObject({
      status: "Succeeded",
      startTime: expect.any(String),
      endTime: expect.any(String),
    });
    expect((await call("PUT", id, await world.api.get(id))).status).toBe(200);
  });

  test("Location gives what a synchronous call would have, and outlives a delete", async () => {
    const id = await world.api.put(newClass(), body());
    for (const [method, patch, status] of [
      ["PATCH", { properties: { keyvaultName: "other-kv" } }, 200],
      ["DELETE", undefined, 204],
    ] as const) {
      const accepted = await call(method, id, patch);
      expect(accepted).toMatchObject({ status: 202, text: "" });
      await world.api.ended(accepted);
      const result = await call("GET", accepted.headers.get("location")!);
      expect([result.status, result.body?.properties.keyvaultName]).toEqual([status, patch?.properties.keyvaultName]);
    }
    expect([(await call("DELETE", id)).status, (await call("PATCH", id, {})).status]).toEqual([204, 404]);
  });

  test("the completion event carries the caller and the correlation id, which the log has too", async () => {
    const [id, correlationId] = [newClass(), unique("correlation")];
    const headers = {
      "x-ms-correlation-request-id": correlationId,
      "x-ms-client-request-id": "mine",
      "x-ms-return-client-request-id": "true",
    };
    const reply = await call("PUT", id, body(), { headers });
    expect(Object.fromEntries(reply.headers)).toMatchObject({
      "x-ms-correlation-request-id": correlationId,
      "x-ms-client-request-id": "mine",
      "x-ms-request-id": expect.any(String),
      date: expect.any(String),
    });
    const { name: operationId } = await world.api.ended(reply);
    expect(await world.api.events(id)).toMatchObject([
      {
        specversion: "1.0",
        type: "Microsoft.Resources.ResourceWriteSuccess",
        data: { operationId, correlationId, caller: "token", status: "Succeeded" },
      },
    ]);
    const logged = () =>
      world
        .log()
        .split("\n")
        .filter((line) => line.includes(correlationId))
        .map((line) => JSON.parse(line).message);
    await expect.poll(logged).toEqual(expect.arrayContaining(["A request was answered.", "An operation ended."]));
  });
});

describe("writes", () => {
  test("PATCH merges properties and replaces tags whole; PUT replaces both", async () => {
    const id = await world.api.put(newClass(), body({ tags: { a: "1", b: "2" } }));
    await world.api.patch(id, { tags: { c: "3" }, properties: { objects: null } });
    const patched = await world.api.get(id);
    expect([patched.tags, patched.properties.objects, patched.properties.keyvaultName]).toEqual([
      { c: "3" },
      undefined,
      "team-kv",
    ]);
    await world.api.put(id, body({ location: "West Europe" }));
    expect(await world.api.get(id)).not.toHaveProperty("tags");
    expect((await call("PUT", id, body({ location: "eastus" }))).body.error.target).toBe("location");
  });

  test("systemData moves only with a change that the user made", async () => {
    const id = await world.api.put(newClass(), body());
    const { systemData } = await world.api.get(id);
    expect(systemData).toMatchObject({
      createdBy: "token",
      createdByType: "Key",
      lastModifiedAt: systemData.createdAt,
    });
    await world.api.put(id, body());
    expect((await world.api.get(id)).systemData).toEqual(systemData);
    await world.api.patch(id, { tags: { a: "1" } });
    const after = (await world.api.get(id)).systemData;
    expect([after.createdAt, after.lastModifiedAt > systemData.lastModifiedAt]).toEqual([systemData.createdAt, true]);
  });

  test("of writers with one ETag exactly one wins, and a status update does not move it", async () => {
    const id = newClass();
    const created = await call("PUT", id, body(), { headers: { "if-none-match": "*" } });
    await world.api.ended(created);
    const headers = { "if-match": created.headers.get("etag")! };
    const racers = await Promise.all(
      [1, 2, 3, 4].map((n) => call("PUT", id, body({ tags: { n: String(n) } }), { headers })),
    );
    expect(racers.map(({ status }) => status).sort()).toEqual([200, 412, 412, 412]);
    expect((await call("DELETE", id, undefined, { headers })).status).toBe(412);
    expect((await call("PUT", id, body(), { headers: { "if-none-match": "*" } })).status).toBe(412);
    const onAbsent = ["PUT", "PATCH", "DELETE"].map((method) =>
      call(method, newClass(), body(), { headers: { "if-match": "*" } }),
    );
    expect((await Promise.all(onAbsent)).map(({ status }) => status)).toEqual([412, 404, 204]);
  });

  test("an older api-version hides newer fields, and a write through it keeps them", async () => {
    const id = ids.cluster(world.group, unique("cluster"));
    const older = { apiVersion: "2021-10-01" };
    await world.api.put(id, { location: "x", properties: { distributionVersion: "1.0" } });
    expect((await world.api.get(id, older)).properties).not.toHaveProperty("distributionVersion");
    await world.api.put(id, { location: "x", properties: { distribution: "k3s" } }, older);
    expect((await world.api.get(id)).properties).toMatchObject({ distribution: "k3s", distributionVersion: "1.0" });
    expect((await call("PATCH", id, { properties: { distributionVersion: "2" } }, older)).status).toBe(400);
  });
});

describe("routing", () => {
  test("takes every spelling that the official clients use, and answers in the case last written", async () => {
    const id = await world.api.put(ids.cluster(`${world.subscription}/resourceGroups/Größe_(1)`, "East 1"), {
      location: "x",
    });
    const spellings = [
      `/${id}`,
      id.replace("Kubernetes/", "Kubernetes//"),
      id.toLowerCase(),
      `${id}/`,
      `${id}?api%2Dversion=2024-01-01`,
      `${id}?forceDelete=true`,
    ];
    for (const path of spellings) expect((await world.api.get(path)).id).toBe(id);
    await world.api.put(id.replace("East", "EAST").replace("resourceGroups", "resourcegroups"), { location: "x" });
    expect(await world.api.get(id)).toMatchObject({ id: id.replace("East", "EAST"), name: "EAST 1" });
  });

  test("pages hold each resource of the scope once, also when more are made meanwhile", async () => {
    const group = `${world.subscription}/resourceGroups/${unique("paged")}`;
    const made = await Promise.all(Array.from({ length: 7 }, () => world.api.put(newClass(group), body())));
    await world.api.put(newClass(`${group}-2`), body());
    const list = made[0].replace(/\/[^/]+$/, "");
    const first = await world.api.get(`${list}?$top=3`);
    await world.api.put(ids.providerClass(group, "a-first"), body());
    expect([...first.value, ...(await world.api.list(first.nextLink))].map(({ id }) => id)).toEqual(made.sort());
    expect(await world.api.get(list)).not.toHaveProperty("nextLink");
    const wider = await world.api.list(list.replace(/\/resourceGroups\/[^/]+/, ""));
    expect(wider.filter(({ id }) => id.startsWith(group))).toHaveLength(9);
    expect((await call("GET", first.nextLink.replace(group, world.group))).body.error.code).toBe("InvalidSkipToken");
  });

  test.each([
    ["no token", (id: string) => call("GET", id, undefined, { token: null }), 401, "AuthenticationFailed"],
    [
      "a wrong token",
      (id: string) => call("GET", id, undefined, { token: "wrong" }),
      401,
      "InvalidAuthenticationToken",
    ],
    [
      "no api-version",
      (id: string) => call("GET", id, undefined, { apiVersion: "" }),
      400,
      "MissingApiVersionParameter",
    ],
    [
      "another api-version",
      (id: string) => call("GET", id, undefined, { apiVersion: "2020-01-01" }),
      400,
      "InvalidApiVersionParameter",
    ],
    ["an absent resource", (id: string) => call("GET", id), 404, "ResourceNotFound"],
    [
      "an unknown type",
      () => call("GET", `${world.group}/providers/Microsoft.Web/sites/a?api-version=1`),
      404,
      "InvalidResourceType",
    ],
    [
      "a bad subscription",
      () => call("GET", newClass("/subscriptions/1/resourceGroups/a")),
      400,
      "InvalidSubscriptionId",
    ],
    ["a bad group", () => call("GET", newClass(`${world.group}.`)), 400, "InvalidResourceGroupName"],
    ["an escaped slash", (id: string) => call("GET", `${id}%2Fx`), 400, "InvalidResourceName"],
    ["a name that the type forbids", (id: string) => call("PUT", `${id}_X`, body()), 400, "InvalidResourceName"],
    ["another method", (id: string) => call("POST", id), 405, "MethodNotAllowed"],
  ])("%s is refused in ARM's shape", async (_, send, status, code) => {
    expect(await send(newClass())).toMatchObject({ status, body: { error: { code, message: expect.any(String) } } });
  });

  test("no path gives a 500", async () => {
    const words = [
      "providers",
      "Microsoft.Kubernetes",
      "connectedClusters",
      "operations",
      "operationResults",
      "resources",
      "%",
      "%00",
      "%ED%A0%80",
      "constructor",
      "x",
    ];
    const segment = fc.oneof(
      { weight: 6, arbitrary: fc.constantFrom(...words) },
      fc.string({ unit: "grapheme" }).map(encodeURIComponent),
    );
    const start = fc.constantFrom("", world.subscription, world.group, ids.cluster(world.group, "x"));
    const method = fc.constantFrom("GET", "PUT", "PATCH", "POST", "DELETE");
    await fc.assert(
      fc.asyncProperty(method, start, fc.array(segment, { maxLength: 6 }), async (verb, prefix, rest) => {
        const reply = await call(verb, `${prefix}/${rest.join("/")}`, undefined, { apiVersion: "2024-01-01" });
        expect(reply.status).toBeLessThan(500);
      }),
      { seed: 7, numRuns: 300 },
    );
  });
});

describe("bodies as people save them", () => {
  const text = () => JSON.stringify(body({ tags: { city: "Zürich" } }), null, 2).replaceAll("\n", "\r\n");
  test("UTF-8 with a BOM", async () => {
    const id = await world.api.put(newClass(), Buffer.from(`\uFEFF${text()}`), { apiVersion: VERSION });
    expect((await world.api.get(id)).tags).toEqual({ city: "Zürich" });
  });

  test("UTF-16 is refused as not UTF-8", async () => {
    const bytes = Buffer.from(`\uFEFF${text()}`, "utf16le");
    const reply = await world.api.call("PUT", newClass(), bytes, { apiVersion: VERSION });
    expect([reply.status, reply.body.error.message]).toEqual([400, "The body is not UTF-8 text."]);
  });
});
