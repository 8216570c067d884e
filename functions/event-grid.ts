import { app } from "@azure/functions";
import { VAULT_EVENTS_QUEUE } from "../shared/backends/azure/names.ts";
import { safeToThrow, service } from "./service.ts";

// Event Grid sends an event again when the function throws, so one that is refused is only logged.
app.eventGrid("event-grid", {
  handler: (event) =>
    service()
      .then(async ({ handlers }) => void (await handlers[VAULT_EVENTS_QUEUE]({ body: event, deliveryCount: 1 })))
      .catch((error: unknown) => Promise.reject(safeToThrow(error))),
});
