import { app, type HttpRequest, type HttpResponseInit } from "@azure/functions";
import { errorResponse, ROUTE_ROOTS } from "../shared/api/app.ts";
import { FleetsyncError } from "../shared/common/errors.ts";
import { service } from "./service.ts";

/**
 * The host passes a body on only if Content-Length is above zero, so one that was sent in chunks arrives empty. It must
 * not be taken for no body: an action would run without its `dryRun`.
 */
async function bodyOf(request: HttpRequest): Promise<ArrayBuffer | undefined> {
  if (!["PUT", "PATCH", "POST"].includes(request.method)) return undefined;
  const body = await request.arrayBuffer();
  if (body.byteLength > 0 || !request.headers.has("transfer-encoding")) return body;
  throw new FleetsyncError("LengthRequired", {
    problem: "Azure Functions drops a body that is sent in chunks, so nothing was done.",
    remedy: "Send it with a Content-Length header.",
    status: 411,
  });
}

async function answer(request: HttpRequest): Promise<Response> {
  const { url, method } = request;
  const body = await bodyOf(request);
  return (await service()).api(new Request(url, { method, headers: [...request.headers], body }));
}

async function handler(request: HttpRequest): Promise<HttpResponseInit> {
  const response = await answer(request).catch(errorResponse);
  const bytes = response.body ? await response.arrayBuffer() : undefined;
  return { status: response.status, headers: [...response.headers], body: bytes };
}

// A catch-all route at the root would shadow the host's own /admin. The API checks bearer tokens itself.
for (const root of ROUTE_ROOTS) {
  app.http(`http-${root.replace(/\W/g, "-")}`, {
    route: `${root}/{*path}`,
    methods: ["GET", "HEAD", "PUT", "PATCH", "POST", "DELETE", "OPTIONS"],
    authLevel: "anonymous",
    handler,
  });
}
