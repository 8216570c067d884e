import { randomUUID } from "node:crypto";
import type { Entra } from "../../sandbox/stand-ins/entra.ts";
import { serveJson, type WireReply, type WireRequest } from "../../sandbox/stand-ins/server.ts";
import type { KeyPair } from "../../sandbox/system/tls.ts";

const refuse = (status: number, message: string): WireReply => ({ status, body: { error: { message } } });

/** A stand-in for the part of Microsoft Graph that registers applications, with the refusals that Graph is known for. */
export async function startGraph(tls: KeyPair, entra: Entra) {
  const applications: any[] = [];
  const owners = new Map<string, string[]>();
  const servicePrincipals: string[] = [];
  /** `refuse` may answer a write in the directory's place. It gets the number of writes that came before. */
  const state = { writes: 0, refuse: (_writes: number): number | undefined => undefined };

  function add(given: any, ownerIds: string[]) {
    const api = { oauth2PermissionScopes: [], preAuthorizedApplications: [], ...given.api };
    const empty = { identifierUris: [], spa: { redirectUris: [] }, requiredResourceAccess: [] };
    const application = { id: randomUUID(), appId: randomUUID(), ...empty, ...given, api };
    applications.push(application);
    owners.set(application.id, ownerIds);
    return application;
  }

  function update(application: any, sent: any): WireReply {
    const held = application.api.oauth2PermissionScopes.map(({ id }: any) => id);
    const { oauth2PermissionScopes: scopes, preAuthorizedApplications: clients = [] } = sent.api ?? application.api;
    if (held.some((id: string) => !scopes.some((scope: any) => scope.id === id))) {
      return refuse(400, "Permission (scope or role) cannot be deleted or updated unless disabled first.");
    }
    if (clients.some((client: any) => client.delegatedPermissionIds.some((id: string) => !held.includes(id)))) {
      return refuse(400, "A Permission Id cannot be found in the AppPermissions sets.");
    }
    Object.assign(application, sent);
    return { status: 204 };
  }

  function write(request: string, { "owners@odata.bind": bound = [], ...sent }: any): WireReply {
    if (request === "POST /servicePrincipals") {
      if (servicePrincipals.includes(sent.appId)) return refuse(409, "The service principal exists.");
      servicePrincipals.push(sent.appId);
      return { status: 201, body: sent };
    }
    if (request === "POST /applications") {
      if (applications.some(({ uniqueName }) => uniqueName === sent.uniqueName))
        return refuse(400, "The name is taken.");
      return {
        status: 201,
        body: add(
          sent,
          bound.map((link: string) => link.split("/").at(-1)),
        ),
      };
    }
    const application = applications.find(({ id }) => request === `PATCH /applications/${id}`);
    return application ? update(application, sent) : refuse(404, "The resource does not exist.");
  }

  function read(path: string) {
    const [, kind, key, value] = /^\/(\w+)\((\w+)='([^']*)'\)$/.exec(path) ?? [];
    if (kind === "applications") return applications.find((each) => each[key] === value);
    if (kind === "servicePrincipals") return servicePrincipals.includes(value) ? { appId: value } : undefined;
    const ids = owners.get(/^\/applications\/(.+)\/owners$/.exec(path)?.[1] ?? "");
    return ids && { value: ids.map((id) => ({ id })) };
  }

  async function handle({ method, url, headers, body }: WireRequest): Promise<WireReply> {
    const token = headers.authorization?.replace("Bearer ", "") ?? "";
    if (!(await entra.verifyToken(token, server.url))) return refuse(401, "The token is not for Graph.");
    const path = decodeURIComponent(url.pathname).replace("/v1.0", "");
    if (method === "GET") return read(path) ? { status: 200, body: read(path) } : refuse(404, "It does not exist.");
    const status = state.refuse(state.writes++);
    return status ? refuse(status, "The directory refused.") : write(`${method} ${path}`, JSON.parse(body));
  }

  const server = await serveJson(tls, handle);
  return Object.assign(state, server, { applications, servicePrincipals, add });
}
