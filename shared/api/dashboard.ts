import { createHash } from "node:crypto";
import { empty, noRoute } from "./exchange.ts";

const CONTENT_TYPES: Readonly<Record<string, string>> = {
  html: "text/html",
  js: "text/javascript",
  css: "text/css",
  svg: "image/svg+xml",
  json: "application/json",
};

/** How the page signs in with Entra. None of it is secret. */
export interface DashboardSignIn {
  /** With the tenant. */
  authority: string;
  clientId: string;
  scope: string;
}

/** `GET /ui/...`. The files hold no data, so they need no token. */
export async function routeDashboard(request: Request, entra: DashboardSignIn | undefined): Promise<Response> {
  const { ASSETS } = await import("./dashboard-assets.ts");
  const files = new Map(Object.entries({ ...ASSETS, "config.json": JSON.stringify({ entra }) }));
  const name = new URL(request.url).pathname.split("/").filter(Boolean).slice(1).join("/") || "index.html";
  const text = files.get(name);
  if (text === undefined) throw noRoute();
  const headers = {
    etag: `"${createHash("sha256").update(text).digest("base64url").slice(0, 22)}"`,
    "cache-control": "no-cache",
    "content-security-policy": policy(entra),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "no-referrer",
  };
  if (request.headers.get("if-none-match")?.includes(headers.etag)) return empty(304, headers);
  const type = CONTENT_TYPES[name.slice(name.lastIndexOf(".") + 1)];
  return new Response(text, { headers: { ...headers, "content-type": `${type}; charset=utf-8` } });
}

/** Nothing inline, nothing from elsewhere, no markup made from text, and no framing of the Approve button. */
function policy(entra: DashboardSignIn | undefined): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    `connect-src 'self'${entra ? ` ${new URL(entra.authority).origin}` : ""}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
}
