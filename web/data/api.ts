import type { Reason } from "../../shared/resources/inventory/items.ts";
import type { Session } from "./session.ts";

const PLACEMENT_API_VERSION = "2026-12-01";
const TIMEOUT_MS = 60_000;

export class Api {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** Rejects with a message for the user. */
  async call<Body>(path: string, post?: object): Promise<Body> {
    const authorization = `Bearer ${await this.#session.token()}`;
    const response = await fetch(path, {
      headers: { authorization, ...(post && { "content-type": "application/json" }) },
      signal: AbortSignal.timeout(TIMEOUT_MS),
      ...(post && { method: "POST", body: JSON.stringify(post) }),
    }).catch((cause: unknown) => {
      throw new Error("The service does not answer. Check your connection, and that it is running.", { cause });
    });
    if (response.ok) return (await response.json()) as Body;
    const { error } = (await response.json().catch(() => ({}))) as { error?: Reason };
    const message = error?.message ?? `The service answered ${response.status}.`;
    if (response.status === 401) this.#session.end(message);
    throw new Error(message);
  }

  async list<Item>(path: string): Promise<Item[]> {
    const items: Item[] = [];
    for (let query = ""; ;) {
      const page = await this.call<{ value: Item[]; nextLink?: string }>(query ? path.split("?")[0] + query : path);
      items.push(...page.value);
      if (!page.nextLink) return items;
      // Only its query, since behind a proxy the link may name a host that the token must not go to.
      query = new URL(page.nextLink).search;
    }
  }
}

export function placementPath(id: string, below = ""): string {
  return `${id.split("/").map(encodeURIComponent).join("/")}${below}?api-version=${PLACEMENT_API_VERSION}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
