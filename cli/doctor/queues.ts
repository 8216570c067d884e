import type { ServiceBus } from "../../shared/backends/azure/bus.ts";
import { EVENTS_TOPIC, QUEUE_NAMES } from "../../shared/backends/azure/names.ts";
import type { QueueName } from "../../shared/backends/backend.ts";
import { azureTargets, type BackendParts } from "../../shared/service.ts";
import { check, type Check, type Finding } from "./checks.ts";

const REMEDY = "Deploy the infrastructure again: it makes the entities, and gives the identity its roles on them.";
const MOST_COUNTED = 100;

export async function checkQueues({ runtime, settings, ports }: BackendParts): Promise<Check[]> {
  const { openServiceBus } = await import("../../shared/backends/azure/bus.ts");
  const target = { target: azureTargets(settings).serviceBus, credential: () => ports.identities.credential };
  let opened: ServiceBus | undefined;
  const bus = (): ServiceBus => (opened ??= openServiceBus(runtime, target));
  return Promise.all([
    ...QUEUE_NAMES.map((name) => check(`queue ${name}`, REMEDY, () => lookAtQueue(bus(), name))),
    check(`topic ${EVENTS_TOPIC}`, REMEDY, async () => {
      await bus().check(EVENTS_TOPIC);
      return "It takes events.";
    }),
  ]);
}

async function lookAtQueue(bus: ServiceBus, name: QueueName): Promise<Finding> {
  await bus.check(name);
  const dead = await bus.countDeadLetters(name, MOST_COUNTED);
  if (dead === 0) return "It can be read, and has no dead letters.";
  return {
    warning: `Dead letters: ${dead}${dead === MOST_COUNTED ? " or more" : ""}.`,
    remedy: "Read each one's reason in Service Bus Explorer, then resend or remove it.",
  };
}
