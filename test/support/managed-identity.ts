import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import type { Application, Entra } from "../../sandbox/stand-ins/entra.ts";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";

/** A stand-in for the endpoint at which App Service and Functions give an app its user-assigned identity's tokens. */
export async function startManagedIdentity(entra: Entra, { clientId, objectId }: Application) {
  const header = randomUUID();
  const resources = new Set<string>();

  async function answer(url: URL, given: unknown): Promise<[number, object]> {
    if (given !== header) return [401, { message: "The identity header is wrong." }];
    if (url.searchParams.get("client_id") !== clientId) return [400, { message: "No such identity is assigned." }];
    const resource = url.searchParams.get("resource")!;
    resources.add(resource);
    // Azurite checks no signature, and takes only Entra's own issuer.
    const issuer = resource.includes("storage") && { iss: `https://sts.windows.net/${entra.tenantId}/` };
    const token = await entra.issueToken({ aud: resource, azp: clientId, oid: objectId, ...issuer });
    const expiresOn = String(Math.floor(Date.now() / 1000) + 3600);
    return [200, { access_token: token, token_type: "Bearer", resource, expires_on: expiresOn }];
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(
      new URL(request.url!, "http://localhost"),
      request.headers["x-identity-header"],
    );
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  const { url, stop } = await listenOnLoopback(server, "http");
  return { settings: { IDENTITY_ENDPOINT: `${url}/msi/token`, IDENTITY_HEADER: header }, resources, stop };
}
