export interface WireRequest {
  method: string;
  /** With the query. */
  path: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string;
}

export interface WireReply {
  status: number;
  headers: Record<string, string>;
  text: string;
}

/** A model's only source of time and chance, so that a seed replays. */
export interface ModelWorld {
  nowMs(): number;
  after(ms: number, run: () => void): void;
  uuid(): string;
  between(least: number, most: number): number;
}

export function jsonReply(status: number, body: unknown): WireReply {
  return { status, headers: { "content-type": "application/json" }, text: JSON.stringify(body) };
}

export function textReply(status: number, text: string): WireReply {
  return { status, headers: { "content-type": "text/plain; charset=utf-8" }, text };
}

/** Carries a server's error reply up to `handle`. A direct helper lets it reach its caller. */
export class Refusal extends Error {
  constructor(readonly reply: WireReply) {
    super(`${reply.status} ${reply.text}`);
  }
}

export function answering(route: () => WireReply): WireReply {
  try {
    return route();
  } catch (error) {
    if (error instanceof Refusal) return error.reply;
    throw error;
  }
}

/** Thrown in place of a reply, since a made-up one would let a simulation pass for the wrong reason. */
export class NotModelled extends Error {
  constructor(what: string | WireRequest) {
    super(`Not modelled: ${typeof what === "string" ? what : `${what.method} ${what.path}`}`);
  }
}

/** A parameter that the model would ignore is as wrong as a route that it lacks. */
export function parseTarget(request: WireRequest, knownParameters: readonly string[]) {
  const mark = request.path.indexOf("?");
  const pathname = mark < 0 ? request.path : request.path.slice(0, mark);
  const query = new URLSearchParams(mark < 0 ? "" : request.path.slice(mark + 1));
  for (const name of query.keys()) if (!knownParameters.includes(name)) throw new NotModelled(request);
  return { pathname, query };
}
