import { beforeAll, expect, test } from "vitest";
import { assign } from "../authorization/support.ts";
import { classBody, ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";
import { CLASS_VERSION, published, unsettled } from "./support.ts";

const world = useWorld({ backend: "azure" });
beforeAll(() => assign(world.api, "queue", "Contributor", world.group).then(() => undefined));

const write = (more: object = {}) => ({
  requestId: unique("request"),
  method: "PUT",
  id: ids.providerClass(world.group, unique("class")),
  apiVersion: CLASS_VERSION,
  body: classBody(world, ["db"]),
  ...more,
});

/** Sends the message, and gives the one event of its request id once all has gone quiet. */
async function outcome(message: { requestId: unknown }, as: unknown = message) {
  const events = () => published(world, String(message.requestId).slice(0, 256));
  world.azure!.bus.enqueue("requests", as);
  await expect.poll(() => events().length).toBeGreaterThan(0);
  await expect.poll(() => unsettled(world)).toEqual([]);
  expect(events()).toHaveLength(1);
  return events()[0];
}

test("a write, a patch and a delete each end in an event with the request id", async () => {
  const put = write();
  const { id } = put;
  expect(await outcome(put)).toMatchObject({
    type: "Microsoft.Resources.ResourceWriteSuccess",
    subject: id,
    data: { caller: "queue" },
  });
  const ifMatch = (await world.api.call("GET", id)).headers.get("etag");
  await outcome(write({ id, method: "patch", ifMatch, body: { tags: { by: "queue" } } }));
  expect(await world.api.get(id)).toMatchObject({ tags: { by: "queue" }, systemData: { createdBy: "queue" } });
  expect((await outcome(write({ id, ifMatch }))).data.error.code).toBe("PreconditionFailed");
  for (const path of [`${id}?forceDelete=true`, id]) {
    const { type } = await outcome(write({ id: path, method: "DELETE", body: null }));
    expect([type, (await world.api.call("GET", id)).status]).toEqual([
      "Microsoft.Resources.ResourceDeleteSuccess",
      404,
    ]);
  }
});

test("a request runs once, whether its copies come together or after a later change", async () => {
  const put = write();
  for (let copies = 0; copies < 4; copies++) world.azure!.bus.enqueue("requests", put);
  await outcome(put);
  await world.api.delete(put.id);
  await outcome(put);
  expect((await world.api.call("GET", put.id)).status).toBe(404);
});

test("a refusal is remembered, even once the role has been given", async () => {
  const group = `${world.subscription}/resourceGroups/other`;
  const put = write({ id: ids.providerClass(group, "c") });
  expect(await outcome(put)).toMatchObject({
    type: "Microsoft.Resources.ResourceWriteFailure",
    data: { error: { code: "AuthorizationFailed" } },
  });
  await assign(world.api, "queue", "Contributor", group);
  await outcome(put);
  expect((await world.api.call("GET", put.id)).status).toBe(404);
  expect((await outcome({ ...put, requestId: "second" })).data.status).toBe("Succeeded");
});

test("an outage of the store is retried, and is not remembered as a refusal", async () => {
  world.azure!.tables.inject({ kind: "throttle" }, { on: "write", times: 4 });
  expect((await outcome(write())).data.status).toBe("Succeeded");
  expect(world.log()).toContain("A message will be delivered again.");
});

test("a message saved as UTF-8 with a byte order mark works", async () => {
  const put = write();
  expect((await outcome(put, Buffer.from(`\uFEFF${JSON.stringify(put)}\r\n`))).data.status).toBe("Succeeded");
});

const nested = (depth: number): object => (depth ? { a: nested(depth - 1) } : {});
const long = "x".repeat(50_000);

test.each<[string, () => object, string]>([
  ["an unknown field", () => ({ [long]: "hunter2" }), "InvalidRequestContent"],
  ["a read", () => ({ method: "GET" }), "InvalidRequestContent"],
  ["a number as its request id", () => ({ requestId: 17 }), "InvalidRequestContent"],
  ["a very long request id", () => ({ requestId: long }), "InvalidRequestContent"],
  ["no resource id", () => ({ id: "hunter2" }), "InvalidSubscriptionId"],
  ["no api-version", () => ({ apiVersion: undefined }), "MissingApiVersionParameter"],
  [
    "a bad body",
    () => ({ body: { location: "westeurope", properties: { clientId: "hunter2" } } }),
    "InvalidRequestContent",
  ],
  ["a body too large", () => ({ body: { kubeconfig: "hunter2".repeat(80_000) } }), "RequestEntityTooLarge"],
  ["a body too deep", () => ({ body: nested(40) }), "InvalidRequestContent"],
  ["an unknown action", () => ({ method: "POST", id: `${write().id}/${long.slice(0, 3000)}` }), "InvalidAction"],
  [
    "a write for Owners",
    () => ({ id: ids.cluster(world.group, "c"), apiVersion: "2024-01-01" }),
    "AuthorizationFailed",
  ],
])("a request with %s gets one short Failure event, and leaves no dead letter", async (_, change, code) => {
  const event = await outcome(write(change()));
  expect(event).toMatchObject({ type: expect.stringMatching(/Failure$/), data: { error: { code } } });
  expect(JSON.stringify(event).length).toBeLessThan(4000);
  expect(JSON.stringify(event) + world.log()).not.toContain("hunter2");
  expect(world.azure!.bus.deadLetters("requests")).toEqual([]);
});

test("a message with no request id leaves a notice without its body, and a bad event is dead-lettered", async () => {
  const { bus } = world.azure!;
  bus.enqueue("requests", { body: { kubeconfig: "hunter2" } });
  bus.enqueue("vault-events", { eventType: "Microsoft.KeyVault.SecretNewVersionCreated", data: {} });
  bus.enqueue("vault-events", [{ eventType: "Other", data: "x".repeat(1_100_000) }]);
  await expect
    .poll(() => bus.deadLetters("work"))
    .toMatchObject([{ reason: "MalformedMessage", body: { deadLetter: { queue: "requests" } } }]);
  const reasons = () =>
    bus
      .deadLetters("vault-events")
      .map(({ reason }) => reason)
      .sort();
  await expect.poll(reasons).toEqual(["InvalidRequestContent", "RequestEntityTooLarge"]);
  expect(JSON.stringify([bus.deadLetters("work"), bus.deadLetters("requests"), world.log()])).not.toContain("hunter2");
});
