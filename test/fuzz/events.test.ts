import fc from "fast-check";
import { expect, test } from "vitest";
import { forAll, MARKER } from "./check.ts";
import { editedValue, oddValue } from "./inputs.ts";
import { useIdleService } from "./service.ts";

const bed = useIdleService();

const source = "/subscriptions/a/resourceGroups/b/providers/Microsoft.KeyVault/vaults/team-kv";
const type = "Microsoft.KeyVault.SecretNewVersionCreated";
const data = { VaultName: "team-kv", ObjectName: "db", ObjectType: "Secret", Version: MARKER };
const HANDSHAKE = "Microsoft.EventGrid.SubscriptionValidationEvent";
const valid = fc.constantFrom(
  { id: "1", topic: source, eventType: type, data },
  { specversion: "1.0", id: "1", source, type, data },
  { id: "1", eventType: HANDSHAKE, data: { validationCode: "code", validationUrl: MARKER } },
);
const event = fc.oneof(valid, editedValue(valid), editedValue(valid), oddValue);

test("a request and a message come to the same verdict on any event or batch", async () => {
  await forAll(fc.oneof(event, fc.array(event, { maxLength: 3 })), 300, async (body) => {
    const reply = await bed.call("POST", "/events", body);
    const settled = await bed.service.handlers["vault-events"]({ body, deliveryCount: 1 });
    bed.expectCleanLog();
    expect(settled).toMatchObject(reply.status === 200 ? { kind: "complete" } : { reason: reply.body.error.code });
  });
});

test("both handshakes give back what they were sent", async () => {
  await forAll(fc.tuple(fc.string({ unit: "binary" }), fc.domain()), 50, async ([validationCode, origin]) => {
    const grid = await bed.call("POST", "/events", [{ eventType: HANDSHAKE, data: { validationCode } }]);
    expect(grid.body).toEqual({ validationResponse: validationCode });
    const cloud = await bed.call("OPTIONS", "/events", undefined, { headers: { "webhook-request-origin": origin } });
    expect(cloud.headers.get("webhook-allowed-origin")).toBe(origin);
  });
});
