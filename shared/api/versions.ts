import type { z } from "zod";
import { validate } from "../common/validate.ts";
import { invalidParameter, json, queryParameter, readJsonBody, type Exchange } from "./exchange.ts";
import { refuseUnknownParameters } from "./inventory.ts";

const MAX_BODY_BYTES = 256 * 1024;

type Asking = Pick<Exchange, "caller" | "correlationId">;

/** Which versions of a vault secret are still in use. How that is judged is the composition root's affair. */
export interface VersionSource<Query = unknown, Dismissal = unknown> {
  schemas: { query: z.ZodType<Query> & Pick<z.ZodObject, "shape">; dismissal: z.ZodType<Dismissal>; report: z.ZodType };
  list(query: Query, asking: Asking): Promise<unknown[]>;
  dismiss(dismissal: Dismissal, asking: Asking): Promise<unknown>;
}

/** `GET /inventory/versions`. */
export async function routeVersions(exchange: Exchange, source: VersionSource): Promise<Response> {
  const names = Object.keys(source.schemas.query.shape);
  refuseUnknownParameters(exchange.url, names);
  const given = Object.fromEntries(names.map((name) => [name, queryParameter(exchange.url, name)]));
  const { data, error } = source.schemas.query.safeParse(given);
  const [issue] = error?.issues ?? [];
  if (!issue) return json(200, { value: await source.list(data, exchange) });
  const name = String(issue.path[0]);
  throw invalidParameter(name, given[name] === undefined ? "is required" : issue.message);
}

/** `POST /inventory/versions/dismiss`. */
export async function routeDismissal(exchange: Exchange, source: VersionSource): Promise<Response> {
  const body = await readJsonBody(exchange.request, MAX_BODY_BYTES);
  return json(200, await source.dismiss(validate(source.schemas.dismissal, body), exchange));
}
