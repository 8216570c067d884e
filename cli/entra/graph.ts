import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { getPath, tryJson } from "../../shared/common/json.ts";
import { excerpt } from "../../shared/common/text.ts";
import { issueWording } from "../../shared/common/validate.ts";
import { backoffMs, type Backoff } from "../../shared/runtime/backoff.ts";

const TIMEOUT_MS = 30_000;
const TRIES = 8;
const BACKOFF: Backoff = { firstMs: 250, longestMs: 15_000 };

const REMEDIES: Partial<Record<number, string>> = {
  401: "Check --graph, and that 'az login' was for that cloud.",
  403: "You need the right to register applications, such as the Entra role Application Developer, and to own one that exists.",
};

/** Microsoft Graph, as far as registering an application needs it. */
export class Graph {
  readonly url: string;
  readonly #token: string;
  #hasWritten = false;

  constructor(address: URL, token: string) {
    this.url = `${address.origin}/v1.0`;
    this.#token = token;
  }

  /** Resolves to nothing when there is no such object. */
  async find<Body>(path: string, schema: z.ZodType<Body>): Promise<Body | undefined> {
    const reply = await this.#send("GET", path, undefined, (status) => status === 429 || status >= 500);
    return reply.status === 404 ? undefined : bodyOf(reply, `GET ${path}`, schema);
  }

  /** The directory's replicas take seconds to learn of a write, and until then refuse the next one that builds on it. */
  async write<Body>(method: "POST" | "PATCH", path: string, body: object, schema: z.ZodType<Body>): Promise<Body> {
    const mayPass = (status: number): boolean => status === 429 || (this.#hasWritten && [400, 404].includes(status));
    const written = bodyOf(await this.#send(method, path, body, mayPass), `${method} ${path}`, schema);
    this.#hasWritten = true;
    return written;
  }

  async #send(
    method: string,
    path: string,
    body: object | undefined,
    mayPass: (status: number) => boolean,
  ): Promise<Reply> {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    for (let tries = 1; ; tries++) {
      let reply: Reply;
      try {
        const signal = AbortSignal.timeout(TIMEOUT_MS);
        const response = await fetch(this.url + path, {
          method,
          headers,
          body: JSON.stringify(body),
          redirect: "error",
          signal,
        });
        reply = { status: response.status, body: tryJson(await response.text()) };
      } catch (cause) {
        const problem = `Microsoft Graph at ${this.url} did not answer ${method} ${path}.`;
        throw new FleetsyncError("GraphRequestFailed", {
          problem,
          remedy: "Run this again: it goes on from there.",
          cause,
        });
      }
      if (!mayPass(reply.status) || tries === TRIES) return reply;
      await sleep(backoffMs(BACKOFF, tries - 1));
    }
  }
}

interface Reply {
  status: number;
  body: unknown;
}

function bodyOf<Body>({ status, body }: Reply, request: string, schema: z.ZodType<Body>): Body {
  if (status < 300) return checked(body, request, schema);
  const message = getPath(body, "error.message");
  throw new FleetsyncError("GraphRequestFailed", {
    problem: `Microsoft Graph answered ${request} with ${status}${typeof message === "string" ? `: ${excerpt(message)}` : "."}`,
    remedy: REMEDIES[status] ?? "Run this again: it goes on from there.",
  });
}

/** A proxy's sign-in page comes with a 200 too, and must pass neither for an object nor for the lack of one. */
function checked<Body>(body: unknown, request: string, schema: z.ZodType<Body>): Body {
  const result = schema.safeParse(body, { error: issueWording });
  if (result.success) return result.data;
  const { path = [], message = "" } = result.error.issues[0] ?? {};
  const fault = path.length > 0 ? `its ${path.join(".")} ${message}` : "it is no JSON object";
  throw new FleetsyncError("GraphRequestFailed", {
    problem: `The reply to ${request} is not one of Microsoft Graph's: ${fault}.`,
    remedy: "Check --graph, and any proxy on the way. Then run this again: it goes on from there.",
  });
}
