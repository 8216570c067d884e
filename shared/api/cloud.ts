// What makes fleetsync a cloud to Azure's tools: where to sign in, and the tenant and the subscriptions to work in.

import { FleetsyncError } from "../common/errors.ts";
import type { JsonObject } from "../common/json.ts";
import { DEFAULT_SUBSCRIPTION, type Scope } from "../common/resource-id.ts";
import { DEFAULT_LOCATION } from "../engine/index.ts";
import { callerUrl, json, type Exchange } from "./exchange.ts";
import { refuseFilter } from "./filter.ts";

const ROWS_PER_READ = 500;

/** Present when callers sign in with Entra. None of it is secret. */
export interface Cloud {
  authorityHost: string;
  audience: string;
  vaultSuffix: string;
  /** A GUID, also where the setting names the tenant by its domain. */
  tenantId(): Promise<string>;
}

/** `GET /metadata/endpoints`, in the shape of api-version 2022-09-01. A client reads it before it has a token. */
export function describeEndpoints(request: Request, cloud: Cloud | undefined): Response {
  if (!cloud) {
    throw new FleetsyncError("FeatureNotSupported", {
      problem: "This service takes no Entra tokens, so there is nowhere to sign in.",
      remedy: "Start it with FLEETSYNC_API_AUDIENCE and AZURE_TENANT_ID.",
      status: 404,
    });
  }
  return json(200, {
    // Pulumi refuses to use the Azure CLI's sign-in unless the CLI's cloud has this name.
    name: "fleetsync",
    resourceManager: `${callerUrl(request).origin}/`,
    authentication: { loginEndpoint: cloud.authorityHost.replace(/\/+$/, ""), audiences: [cloud.audience] },
    suffixes: { keyVaultDns: cloud.vaultSuffix },
  });
}

export async function listTenants({ url }: Exchange, cloud: Cloud | undefined): Promise<Response> {
  refuseFilter(url);
  const tenantId = await cloud?.tenantId();
  return json(200, { value: tenantId ? [{ id: `/tenants/${tenantId}`, tenantId, tenantCategory: "Home" }] : [] });
}

/**
 * Those in which the caller has a role. An Owner has one everywhere, and so gets those that are in use, and the command
 * line's default: `az login` fails on an empty list. The default comes last, since `az` begins in the first.
 */
export async function listSubscriptions(
  { engine, url, caller }: Exchange,
  cloud: Cloud | undefined,
): Promise<Response> {
  refuseFilter(url);
  const ids = caller.may("own", "/")
    ? [...(await engine.subscriptionsInUse()).sort(), DEFAULT_SUBSCRIPTION]
    : caller.scopes.flatMap((scope) => scope.toLowerCase().split("/")[2] ?? []).sort();
  const tenantId = await cloud?.tenantId();
  return json(200, { value: [...new Set(ids)].map((id) => subscriptionBody(id, tenantId)) });
}

export async function describeSubscription({ subscription }: Scope, cloud: Cloud | undefined): Promise<Response> {
  // Release 0.1.0 answered this while Entra was down, so it must not need Entra now.
  return json(200, subscriptionBody(subscription, await cloud?.tenantId().catch(() => undefined)));
}

/** `az` tells subscriptions apart by their display names, so each has its own. */
function subscriptionBody(subscriptionId: string, tenantId: string | undefined): JsonObject {
  const displayName = `fleetsync ${subscriptionId}`;
  return { id: `/subscriptions/${subscriptionId}`, subscriptionId, tenantId, displayName, state: "Enabled" };
}

/** Any location is taken, and nothing runs in one. So this lists the default, and those of what the caller may read. */
export async function listLocations({ engine, url, caller }: Exchange, scope: Scope): Promise<Response> {
  refuseFilter(url);
  const types = engine.types.all.filter(({ api }) => api.tracked).map(({ type }) => type);
  const names = new Set([DEFAULT_LOCATION]);
  for (const list of [engine.listGroups.bind(engine), engine.listRecords.bind(engine)]) {
    let skipToken: string | undefined;
    do {
      const request = { scope, caller, types, top: ROWS_PER_READ, skipToken };
      const page = await list(request);
      for (const { location } of page.items) if (location) names.add(location.replaceAll(" ", "").toLowerCase());
      skipToken = page.skipToken;
    } while (skipToken);
  }
  const value = [...names].sort().map((name) => ({ id: `${scope.id}/locations/${name}`, name, displayName: name }));
  return json(200, { value });
}
