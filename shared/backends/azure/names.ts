import type { QueueName } from "../backend.ts";

export const TABLE_NAME = "fleetsync";

/** The engine's own queue. */
export const WORK_QUEUE = "work";
/** Resource requests from other systems. */
export const REQUESTS_QUEUE = "requests";
/** Key Vault's events, which Event Grid delivers. */
export const VAULT_EVENTS_QUEUE = "vault-events";
/** Where fleetsync's own events are published. */
export const EVENTS_TOPIC = "events";

/**
 * The prefix of the settings with which the Functions host reaches those queues. It cannot be FLEETSYNC_SERVICEBUS:
 * the host takes a setting of exactly the connection's name for a connection string, never for an endpoint.
 */
export const TRIGGER_CONNECTION = "FLEETSYNC_BUS";

export const QUEUE_NAMES = [WORK_QUEUE, REQUESTS_QUEUE, VAULT_EVENTS_QUEUE] as const;

export type EntityName = QueueName | typeof EVENTS_TOPIC;
