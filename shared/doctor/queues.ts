import { EVENTS_TOPIC, QUEUE_NAMES } from "../backends/azure/names.ts";
import type { BusInspection, QueueName } from "../backends/backend.ts";
import { asFleetsyncError } from "../common/errors.ts";
import { check, type Check, type Finding } from "./checks.ts";

const REMEDY = "Deploy the infrastructure again: it makes the entities, and gives the identity its roles on them.";
const MOST_COUNTED = 100;

/** `bus` opens it, which may itself fail on a setting. */
export function checkQueues(bus: () => BusInspection): Promise<Check[]> {
  return Promise.all([
    ...QUEUE_NAMES.map((name) => check(`queue ${name}`, REMEDY, () => lookAtQueue(bus(), name))),
    check(`topic ${EVENTS_TOPIC}`, REMEDY, async () => {
      await bus().check(EVENTS_TOPIC);
      return "It takes events.";
    }),
  ]);
}

async function lookAtQueue(bus: BusInspection, name: QueueName): Promise<Finding> {
  await bus.check(name);
  const dead = await bus.countDeadLetters(name, MOST_COUNTED);
  if (dead === 0) return "It can be read, and has no dead letters.";
  return {
    warning: `Dead letters: ${dead}${dead === MOST_COUNTED ? " or more" : ""}.`,
    remedy: "Read each one's reason in Service Bus Explorer, then resend or remove it.",
  };
}

/**
 * Azure Functions starts a queue's worker by the queue's length. Denied that, it peeks at the first ten messages, and sees
 * no work if all ten are scheduled for later, as stage waits are. So the queue works in a trial, and stalls in use.
 */
export async function checkScaling(bus: BusInspection): Promise<Check> {
  const name = "scaling";
  const role = "the role Azure Service Bus Data Owner on the namespace";
  const unknown = (message: string): Check => {
    return {
      name,
      status: "warning",
      message,
      remedy: `Check that the triggers have ${role}, or a key with the right Manage.`,
    };
  };
  let answers: (boolean | undefined)[];
  try {
    answers = await Promise.all(QUEUE_NAMES.map((queue) => bus.mayReadLength(queue)));
  } catch (error) {
    return unknown(asFleetsyncError(error).message);
  }
  if (answers.includes(undefined))
    return unknown("The service signs in with a key, so the triggers' rights cannot be told.");
  const denied = QUEUE_NAMES.filter((_, index) => !answers[index]);
  if (denied.length === 0) {
    return { name, status: "ok", message: "The app may read each queue's length, by which its workers are started." };
  }
  return {
    name,
    status: "failed",
    message: `The app may not read the length of ${denied.join(", ")}, so its workers may never start.`,
    remedy: `Give the app's identity ${role}, as 'azd up' does.`,
  };
}
