import { decodeJwt } from "jose";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { guid } from "../../shared/framework/fields.ts";
import { azureCliSignIn, serviceUrl, urlForTokens } from "../client/session.ts";
import { say, warn } from "../client/terminal.ts";
import { Registration } from "./applications.ts";
import { Graph } from "./graph.ts";

export interface EntraAppOptions {
  name: string;
  url?: string;
  clientId?: string;
  graph: string;
}

/** Standard output gets only the two settings, so that it can be handed to `azd env set`. */
export async function entraApp({ name, url, clientId, graph }: EntraAppOptions): Promise<void> {
  // Both go into Graph's addresses, between quotes.
  if (!/^[A-Za-z0-9][\w.-]{0,99}$/.test(name)) throw badFlag("--name must be up to 100 letters, digits and - _ or .");
  if (clientId !== undefined && !guid.safeParse(clientId).success) throw badFlag("--client-id must be a GUID.");
  const redirectUri = url === undefined ? undefined : `${serviceUrl(url).origin}/ui/`;
  const address = urlForTokens("--graph", graph, "Give one such as https://graph.microsoft.us.");
  const token = await azureCliSignIn(address.origin, "Run 'az login' for the service's tenant.").token();
  const ownerId = String(decodeJwt(token).oid);

  const registration = new Registration(new Graph(address, token), { name, ownerId, clientId, redirectUri });
  const { audience, dashboardClientId } = await registration.run().finally(() => warn(registration.changes));
  if (registration.changes.length === 0) warn(["Both applications are as they should be."]);
  say([`FLEETSYNC_API_AUDIENCE=${audience}`, `FLEETSYNC_UI_CLIENT_ID=${dashboardClientId}`]);
}

function badFlag(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidInput", { problem });
}
