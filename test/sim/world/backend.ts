import type { WorkMessage } from "../../../shared/engine/contract/backend-ports.ts";
import type { Clock } from "../kernel/process.ts";
import type { Random } from "../kernel/random.ts";
import type { Scheduler } from "../kernel/scheduler.ts";
import { QueueModel, type Receiver } from "../models/bus.ts";
import { StoreModel } from "../models/store.ts";

/** The store and the bus of one installation. */
export class Backend {
  readonly store = new StoreModel();
  readonly workQueue: QueueModel<WorkMessage>;
  /** Carries Key Vault's events. */
  readonly eventQueue: QueueModel<object>;
  receivers: { work(): Receiver<WorkMessage>[]; events(): Receiver<object>[] } = { work: () => [], events: () => [] };

  /** `topic` takes the events that the installation publishes. */
  constructor(
    scheduler: Scheduler,
    random: Random,
    brokerClock: Clock,
    readonly topic: object[],
  ) {
    this.workQueue = new QueueModel(scheduler, random.fork("work"), brokerClock, () => this.receivers.work());
    this.eventQueue = new QueueModel(scheduler, random.fork("events"), brokerClock, () => this.receivers.events());
  }
}
