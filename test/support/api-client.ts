import { setTimeout as sleep } from "node:timers/promises";
import { newestApiVersions } from "./api-versions.ts";

const NEWEST = Object.entries(await newestApiVersions());

export interface Reply {
  status: number;
  headers: Headers;
  text: string;
  body: any;
}

export interface CallOptions {
  /** Default: the newest of the last served type in the path. */
  apiVersion?: string;
  headers?: Record<string, string>;
  /** Default: the client's own. `null` sends none. */
  token?: string | null;
}

function newestApiVersion(path: string) {
  const tail = path.toLowerCase().split("?")[0].split("/providers/").at(-1)!.split("/").filter(Boolean);
  const named = tail.filter((_, index) => index === 0 || index % 2 === 1).join("/") + "/";
  const candidates = NEWEST.filter(([type]) => named.startsWith(`${type.toLowerCase()}/`));
  return candidates.sort(([a], [b]) => b.length - a.length)[0]?.[1];
}

/** A plain client of the resource API. `send` stands in for `fetch` when the host is not a server. */
export class ApiClient {
  /** Every reply's text, for tests that look for leaks. */
  readonly replies: string[] = [];

  constructor(
    public url: string,
    readonly token: string,
    private readonly send: (request: Request) => Promise<Response> = fetch,
  ) {}

  async call(method: string, path: string, body?: unknown, options: CallOptions = {}): Promise<Reply> {
    const { apiVersion = newestApiVersion(path), token = this.token } = options;
    const query =
      apiVersion && !/api(-|%2D)version=/i.test(path)
        ? `${path.includes("?") ? "&" : "?"}api-version=${apiVersion}`
        : "";
    const raw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const response = await this.send(
      // A link may name a port that a restart has since changed.
      new Request(this.url + path.replace(/^https?:\/\/[^/]+/, "") + query, {
        method,
        body: raw ? (body as any) : JSON.stringify(body),
        headers: {
          "content-type": "application/json",
          ...(token && { authorization: `Bearer ${token}` }),
          ...options.headers,
        },
      }),
    );
    const text = await response.text();
    this.replies.push(text);
    const isJson = text && response.headers.get("content-type")?.includes("json");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }

  /** The resource, which must exist. */
  async get(path: string, options?: CallOptions) {
    return mustBeAccepted(await this.call("GET", path, undefined, options)).body;
  }

  /** The status document of the operation that a reply started, as it is now. */
  operation(reply: Reply) {
    return this.get(mustBeAccepted(reply).headers.get("azure-asyncoperation")!);
  }

  /** The same, once the operation has ended. */
  async ended(reply: Reply) {
    for (let waitMs = 10, deadlineMs = Date.now() + 100_000; ; waitMs = Math.min(waitMs * 1.5, 200)) {
      const operation = await this.operation(reply);
      if (operation.status !== "InProgress") return operation;
      if (Date.now() > deadlineMs) throw new Error(`The operation did not end: ${JSON.stringify(operation)}`);
      await sleep(waitMs);
    }
  }

  /** Sends a write or a delete, and gives its operation once that has ended, however it ended. */
  async attempt(method: string, path: string, body?: unknown, options?: CallOptions) {
    return this.ended(await this.call(method, path, body, options));
  }

  /** Throws unless the operation succeeds. Gives the id. */
  async succeed(method: string, id: string, body?: unknown, options?: CallOptions) {
    const operation = await this.attempt(method, id, body, options);
    if (operation.status !== "Succeeded") throw new Error(`${method} ${id}: ${JSON.stringify(operation)}`);
    return id;
  }

  put = (id: string, body: unknown, options?: CallOptions) => this.succeed("PUT", id, body, options);
  patch = (id: string, body: unknown, options?: CallOptions) => this.succeed("PATCH", id, body, options);
  delete = (id: string, options?: CallOptions) => this.succeed("DELETE", id, undefined, options);

  /** Every page of a list. */
  async list(path: string, options?: CallOptions): Promise<any[]> {
    const page = await this.get(path, options);
    return page.nextLink ? [...page.value, ...(await this.list(page.nextLink, options))] : page.value;
  }

  /** Published events, optionally only those about one resource and whose type ends so. */
  async events(subject?: string, typeEnding = "") {
    const all = await this.list("/events?$top=500");
    return all.filter((event) => (subject ?? event.subject) === event.subject && event.type.endsWith(typeEnding));
  }
}

function mustBeAccepted(reply: Reply) {
  if (reply.status >= 300) throw new Error(`The API answered ${reply.status}: ${reply.text}`);
  return reply;
}
