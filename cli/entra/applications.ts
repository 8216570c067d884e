// Brings the two Entra applications to what fleetsync needs. It only ever adds to what they have, so it can be repeated,
// also after it was cut off, and it keeps whatever people have added by hand.

import { randomUUID } from "node:crypto";
import { z } from "zod";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { sameJson } from "../../shared/common/json.ts";
import { sameText } from "../../shared/common/resource-id.ts";
import type { Graph } from "./graph.ts";

/** Microsoft's own, and the same in every tenant. */
export const AZURE_CLI_CLIENT_ID = "04b07795-8ddb-461a-bbee-02f9e1bf7b46";
const SCOPE = "user_impersonation";

/** Loose throughout, since a field is sent back whole, with whatever else it has. */
const Application = z.looseObject({
  id: z.guid(),
  appId: z.guid(),
  displayName: z.string().nullish(),
  identifierUris: z.array(z.string()),
  api: z.looseObject({
    oauth2PermissionScopes: z.array(z.looseObject({ id: z.string(), value: z.string().nullish() })),
    preAuthorizedApplications: z.array(
      z.looseObject({ appId: z.string(), delegatedPermissionIds: z.array(z.string()) }),
    ),
  }),
  spa: z.looseObject({ redirectUris: z.array(z.string()) }).nullish(),
  requiredResourceAccess: z.array(z.looseObject({ resourceAppId: z.string(), resourceAccess: z.array(z.unknown()) })),
});
type Application = z.infer<typeof Application>;
const Owners = z.object({ value: z.array(z.object({ id: z.string() })) });
const ServicePrincipal = z.object({ appId: z.string() });

export interface Wanted {
  name: string;
  /** The object id of whoever runs this. */
  ownerId: string;
  /** An application that already stands for the service. */
  clientId?: string;
  redirectUri?: string;
}

export class Registration {
  /** A sentence for each thing that was changed. */
  readonly changes: string[] = [];
  readonly #graph: Graph;
  readonly #wanted: Wanted;

  constructor(graph: Graph, wanted: Wanted) {
    this.#graph = graph;
    this.#wanted = wanted;
  }

  async run(): Promise<{ audience: string; dashboardClientId: string }> {
    const { name, clientId, redirectUri } = this.#wanted;
    const service = clientId ? await this.#byClientId(clientId) : await this.#byName(name);
    const audience = `api://${service.appId}`;
    await this.#set(service, "identifierUris", including(service.identifierUris, audience), `Named it ${audience}.`);
    const scopeId = await this.#exposeScope(service);

    const dashboard = await this.#byName(`${name}-dashboard`);
    await this.#requestScope(dashboard, service.appId, scopeId);
    if (redirectUri) {
      const spa = { ...dashboard.spa, redirectUris: including(dashboard.spa?.redirectUris ?? [], redirectUri) };
      await this.#set(dashboard, "spa", spa, `Let the dashboard's sign-in return to ${redirectUri}.`);
    }
    // Graph does not know a scope in the request that makes it, so this is a request of its own.
    await this.#preAuthorise(service, scopeId, [AZURE_CLI_CLIENT_ID, dashboard.appId]);
    for (const application of [service, dashboard]) await this.#addServicePrincipal(application);
    return { audience, dashboardClientId: dashboard.appId };
  }

  async #byClientId(clientId: string): Promise<Application> {
    const found = await this.#graph.find(`/applications(appId='${clientId}')`, Application);
    if (found) return found;
    throw new FleetsyncError("InvalidInput", {
      problem: `The tenant has no application with the client id ${clientId}.`,
      remedy: "Check --client-id, and that 'az login' was for that tenant.",
    });
  }

  /** `uniqueName` is what makes a repeat find the same one, since display names may be shared. */
  async #byName(uniqueName: string): Promise<Application> {
    const graph = this.#graph;
    const { ownerId } = this.#wanted;
    const found = await graph.find(`/applications(uniqueName='${uniqueName}')`, Application);
    if (!found) {
      const application = {
        uniqueName,
        displayName: uniqueName,
        signInAudience: "AzureADMyOrg",
        api: { requestedAccessTokenVersion: 2 },
        "owners@odata.bind": [`${graph.url}/directoryObjects/${ownerId}`],
      };
      const created = await graph.write("POST", "/applications", application, Application);
      this.changes.push(`Registered the application ${uniqueName} (${created.appId}).`);
      return created;
    }
    // Anyone in a tenant may register a name, and an application's owners can let their own clients get its tokens.
    const owners = await graph.find(`/applications/${found.id}/owners`, Owners);
    if (owners?.value.some(({ id }) => sameText(id, ownerId))) return found;
    throw new FleetsyncError("ApplicationNotYours", {
      problem: `The application ${uniqueName} (${found.appId}) exists, and you are not one of its owners, so it was left alone.`,
      remedy: "If it is your team's, have an owner add you. If not, choose another --name.",
    });
  }

  async #exposeScope(service: Application): Promise<string> {
    const scopes = service.api.oauth2PermissionScopes;
    const present = scopes.find(({ value }) => value === SCOPE);
    const [displayName, description] = ["Use fleetsync", "Act in fleetsync with the roles of the signed-in user."];
    const scope = present ?? {
      ...{ id: randomUUID(), value: SCOPE, type: "User" },
      ...{ adminConsentDisplayName: displayName, adminConsentDescription: description },
      ...{ userConsentDisplayName: displayName, userConsentDescription: description },
    };
    const oauth2PermissionScopes = replacing(scopes, present, { ...scope, isEnabled: true });
    await this.#set(service, "api", { ...service.api, oauth2PermissionScopes }, `Exposed the scope ${SCOPE}.`);
    return scope.id;
  }

  async #requestScope(dashboard: Application, resourceAppId: string, id: string): Promise<void> {
    const all = dashboard.requiredResourceAccess;
    const present = all.find((each) => each.resourceAppId === resourceAppId);
    const resourceAccess = including(present?.resourceAccess ?? [], { id, type: "Scope" });
    const wanted = replacing(all, present, { resourceAppId, resourceAccess });
    await this.#set(dashboard, "requiredResourceAccess", wanted, "Had the dashboard ask for that scope.");
  }

  /** So that nobody is asked for consent, which many tenants leave to administrators. */
  async #preAuthorise(service: Application, scopeId: string, clientIds: readonly string[]): Promise<void> {
    let clients = service.api.preAuthorizedApplications;
    for (const appId of clientIds) {
      const present = clients.find((each) => each.appId === appId);
      const delegatedPermissionIds = including(present?.delegatedPermissionIds ?? [], scopeId);
      clients = replacing(clients, present, { appId, delegatedPermissionIds });
    }
    const api = { ...service.api, preAuthorizedApplications: clients };
    await this.#set(service, "api", api, "Pre-authorised the Azure CLI and the dashboard.");
  }

  /** Entra issues no token for, or to, an application that has none. */
  async #addServicePrincipal({ appId }: Application): Promise<void> {
    if (await this.#graph.find(`/servicePrincipals(appId='${appId}')`, ServicePrincipal)) return;
    await this.#graph.write("POST", "/servicePrincipals", { appId }, ServicePrincipal);
    this.changes.push(`Made the service principal of ${appId}.`);
  }

  async #set<Field extends "identifierUris" | "api" | "spa" | "requiredResourceAccess">(
    application: Application,
    field: Field,
    value: Application[Field],
    change: string,
  ): Promise<void> {
    if (sameJson(application[field], value)) return;
    await this.#graph.write("PATCH", `/applications/${application.id}`, { [field]: value }, z.unknown());
    application[field] = value;
    this.changes.push(`${application.displayName ?? application.appId}: ${change}`);
  }
}

function including<Item>(items: readonly Item[], item: Item): Item[] {
  return items.some((each) => sameJson(each, item)) ? [...items] : [...items, item];
}

/** With no `former`, the item is added at the end. */
function replacing<Item>(items: readonly Item[], former: Item | undefined, item: Item): Item[] {
  return former === undefined ? [...items, item] : items.map((each) => (each === former ? item : each));
}
