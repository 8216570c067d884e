import { CALL_TIMEOUT_MS } from "../../../shared/providers/net/transport.ts";
import type { Process } from "./process.ts";
import type { Random } from "./random.ts";
import { SECOND, type Scheduler } from "./scheduler.ts";

export type LinkFaultKind =
  /** The connection is refused. */
  | "down"
  /** The call never arrives, and times out. */
  | "hang"
  | "throttle"
  /** The answer is made at once, and takes seconds to come back. */
  | "slow"
  /** A write takes effect, and its sender is told that it failed. */
  | "lostReply"
  /** A write times out, and arrives after its sender has gone ahead. */
  | "lateWrite";

export interface LinkFault {
  kind: LinkFaultKind;
  /** The share of calls that meet it. Default: all. */
  rate?: number;
  /** Default: every call. */
  only?(call: CallFacts): boolean;
  /** For `slow` and `lateWrite`. Default: by chance. */
  delayMs?: number;
  /** Counts the calls that it has met. */
  hits: number;
}

export interface CallFacts {
  from: Process;
  isWrite: boolean;
  /** Such as `PATCH /api/v1/...`. */
  what: string;
}

/** The calls of one protocol: what the server does, and how a failure shows to its client. */
export interface Call<Reply> extends CallFacts {
  serve(): Reply;
  /** Throws as the client would, or gives the reply that stands for the failure. */
  fail(how: "refused" | "throttled" | "timedOut"): Reply;
}

/** The way from the instances to one server. A call takes time each way, and the server answers when it arrives. */
export class Link {
  readonly faults = new Set<LinkFault>();
  /** Told of each call as it leaves, so that a crash or a pause can be aimed at one. */
  readonly observers = new Set<(call: CallFacts) => void>();

  constructor(
    readonly name: string,
    private readonly scheduler: Scheduler,
    private readonly random: Random,
    private readonly limits: { latencyMs: number; latestWriteMs: number },
  ) {}

  /** Gives the function that ends it. */
  inject(fault: Omit<LinkFault, "hits">): () => void {
    const counted = { ...fault, hits: 0 };
    this.faults.add(counted);
    return () => void this.faults.delete(counted);
  }

  call<Reply>(call: Call<Reply>): Promise<Reply> {
    const { scheduler, random } = this;
    const fault = this.#faultFor(call);
    for (const observe of this.observers) observe(call);
    const oneWayMs = () => 0.25 + Math.floor(random.next() * this.limits.latencyMs * 4) / 4;

    return new Promise((resolve, reject) => {
      const answer = (afterMs: number, make: () => Reply) => {
        try {
          const reply = make();
          call.from.after(afterMs, () => resolve(reply));
        } catch (error) {
          call.from.after(afterMs, () => reject(error));
        }
      };
      const serveUnheard = (afterMs: number) => scheduler.after(afterMs, () => void ignoringRefusal(call));
      switch (fault?.kind) {
        case "down":
          return answer(oneWayMs(), () => call.fail("refused"));
        case "throttle":
          return answer(oneWayMs(), () => call.fail("throttled"));
        case "hang":
          return answer(CALL_TIMEOUT_MS, () => call.fail("timedOut"));
        case "lostReply":
          serveUnheard(oneWayMs());
          return answer(random.anyScale(this.limits.latencyMs + 1, CALL_TIMEOUT_MS), () => call.fail("timedOut"));
        case "lateWrite":
          serveUnheard(fault.delayMs ?? random.anyScale(CALL_TIMEOUT_MS, this.limits.latestWriteMs));
          return answer(CALL_TIMEOUT_MS, () => call.fail("timedOut"));
        default: {
          const backMs = fault ? (fault.delayMs ?? random.anyScale(50, 8 * SECOND)) : oneWayMs();
          scheduler.after(oneWayMs(), () => answer(backMs, () => call.serve()));
        }
      }
    });
  }

  #faultFor(call: CallFacts): LinkFault | undefined {
    for (const fault of this.faults) {
      const needsWrite = fault.kind === "lostReply" || fault.kind === "lateWrite";
      if ((needsWrite && !call.isWrite) || fault.only?.(call) === false) continue;
      if (!this.random.chance(fault.rate ?? 1)) continue;
      fault.hits++;
      return fault;
    }
    return undefined;
  }
}

function ignoringRefusal(call: Call<unknown>): void {
  try {
    call.serve();
  } catch {
    // Nobody is left to hear that it was refused.
  }
}
