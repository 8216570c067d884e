import { app, type HttpRequest, type HttpResponseInit } from "@azure/functions";
import { errorResponse, ROUTE_ROOTS } from "../shared/api/app.ts";
import { service } from "./service.ts";

async function handler(request: HttpRequest): Promise<HttpResponseInit> {
  const { url, method } = request;
  const body = method === "GET" || method === "HEAD" ? undefined : await request.arrayBuffer();
  const response = await service().then(
    ({ api }) => api(new Request(url, { method, headers: [...request.headers], body })),
    errorResponse,
  );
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
