// Bounds the memory that clusters' replies take while they arrive, and while the pages of a list are gathered.
import { FleetsyncError } from "../../common/errors.ts";

const MIB = 1024 * 1024;

export const REPLY_LIMITS = {
  /** Several times the largest object that Kubernetes stores. A longer list is read in pages. */
  bytesPerReply: 8 * MIB,
  bytesPerRefusal: MIB,
  /** Parsed, a value such as `{}` takes twenty times the room of its text. */
  valuesPerReply: 400_000,
  bytesPerCluster: 48 * MIB,
  bytesPerProcess: 64 * MIB,
} as const;

/** `what` completes "answered with ...". */
export function replyTooLarge(cluster: string, what: string): FleetsyncError {
  return new FleetsyncError("ClusterReplyTooLarge", {
    problem: `The cluster '${cluster}' answered with ${what}.`,
    remedy: "Check what answers at its address, and look for very large objects there.",
    transient: true,
  });
}

/** The memory that one reply, or one list, holds. */
export interface Reservation {
  /** Counts further bytes. That may revoke this reservation, or a larger one. */
  grow(bytes: number): void;
  release(): void;
}

/** Reserves memory for one cluster. `revoke` must let go of it at once. */
export type Reserve = (revoke: (error: FleetsyncError) => void) => Reservation;

interface Holding {
  bytes: number;
  revoke(error: FleetsyncError): void;
}

interface Account {
  cluster: string;
  bytes: number;
  holdings: Set<Holding>;
}

/**
 * One for each process. Nothing waits for room, since a cluster that drips could then hold up the others. When a limit
 * is passed, the cluster that holds the most loses its largest reply.
 */
export class ReplyBudget {
  readonly #accountsInUse = new Set<Account>();
  #bytes = 0;

  accountFor(cluster: string): Reserve {
    const account: Account = { cluster, bytes: 0, holdings: new Set() };
    return (revoke) => {
      const holding = { bytes: 0, revoke };
      account.holdings.add(holding);
      return { grow: (bytes) => this.#grow(account, holding, bytes), release: () => this.#release(account, holding) };
    };
  }

  #grow(account: Account, holding: Holding, bytes: number): void {
    if (!account.holdings.has(holding)) return;
    holding.bytes += bytes;
    account.bytes += bytes;
    this.#bytes += bytes;
    this.#accountsInUse.add(account);
    while (account.bytes > REPLY_LIMITS.bytesPerCluster) this.#revokeLargest(account);
    while (this.#bytes > REPLY_LIMITS.bytesPerProcess) this.#revokeLargest(largest(this.#accountsInUse));
  }

  #release(account: Account, holding: Holding): void {
    if (!account.holdings.delete(holding)) return;
    account.bytes -= holding.bytes;
    this.#bytes -= holding.bytes;
    if (account.bytes === 0) this.#accountsInUse.delete(account);
  }

  #revokeLargest(account: Account): void {
    const holding = largest(account.holdings);
    this.#release(account, holding);
    holding.revoke(replyTooLarge(account.cluster, "more at once than fleetsync has room for"));
  }
}

function largest<Item extends { bytes: number }>(items: Iterable<Item>): Item {
  return [...items].reduce((most, item) => (item.bytes > most.bytes ? item : most));
}

/** At least as many as the JSON text has values. Counting is far cheaper than parsing, and takes no memory. */
export function countValues(json: string): number {
  let count = 1;
  for (const mark of "{[,") {
    for (let at = json.indexOf(mark); at >= 0; at = json.indexOf(mark, at + 1)) count++;
  }
  return count;
}
