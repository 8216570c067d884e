// The lists of resources: one type's collection, and all that is in a group or a subscription.

import { getPath, type JsonObject } from "../common/json.ts";
import { parseResourceId, sameText, type ResourceId, type Scope } from "../common/resource-id.ts";
import type { ResourceRecord } from "../engine/index.ts";
import { pageRequest, pageResponse, queryParameter, type Exchange } from "./exchange.ts";
import { readExpand, readFilter, TAG_FIELDS } from "./filter.ts";

const NAME_FIELDS = ["name", "resourceGroup", "resourceType"];
const TRACKED_FIELDS = ["location", ...TAG_FIELDS];

const EXPANSIONS = {
  createdTime: (record: ResourceRecord): string => record.systemData.createdAt,
  changedTime: (record: ResourceRecord): string => record.systemData.lastModifiedAt,
  provisioningState: (record: ResourceRecord): string => record.provisioningState,
};

export async function listCollection(
  { engine, url, caller }: Exchange,
  list: { type: string; scope: Scope; parent: ResourceId | undefined },
): Promise<Response> {
  const { api, fields } = engine.types.at(list.type, list.parent);
  const ownFields = (fields?.filterable ?? []).map((path) => ({ path, name: path.replace(/^properties\./, "") }));
  const filter = readFilter(url, [
    ...NAME_FIELDS,
    ...(api.tracked ? TRACKED_FIELDS : []),
    ...ownFields.map(({ name }) => name),
    "provisioningState",
  ]);
  const where = (record: ResourceRecord): boolean => {
    const own = ownFields.map(({ name, path }) => [name, (getPath(record.spec, path) as string) ?? ""] as const);
    return filter.matches({ ...valuesOf(record), ...Object.fromEntries(own) }, record.tags ?? {});
  };
  const apiVersion = queryParameter(url, "api-version");
  return pageResponse(url, await engine.list({ ...list, ...pageRequest(url), apiVersion, caller, where }));
}

/**
 * `{scope}/resources`. As in Azure it has the tracked resources, without their `properties`. A child or an extension is
 * listed where the filter names its type, since an empty list would say that there is none.
 */
export async function listAllTypes({ engine, url, caller }: Exchange, scope: Scope): Promise<Response> {
  const filter = readFilter(url, [...NAME_FIELDS, ...TRACKED_FIELDS]);
  const expanded = readExpand(url, Object.keys(EXPANSIONS) as (keyof typeof EXPANSIONS)[]);
  const isNamed = (type: string): boolean => filter.equalled("resourceType").some((named) => sameText(named, type));
  const types = engine.types.all
    .filter(({ type, api }) => (api.tracked || isNamed(type)) && filter.matches({ resourceType: type }))
    .map(({ type }) => type);
  const where = (record: ResourceRecord): boolean => filter.matches(valuesOf(record), record.tags ?? {});
  const { items, skipToken } = await engine.listRecords({ scope, caller, types, where, ...pageRequest(url) });
  const summary = (record: ResourceRecord): JsonObject => {
    const { id, name, type, location, tags } = record;
    return {
      id,
      name,
      type,
      location,
      tags,
      ...Object.fromEntries(expanded.map((at) => [at, EXPANSIONS[at](record)])),
    };
  };
  return pageResponse(url, { items: items.map(summary), skipToken });
}

function valuesOf({ id, name, type, location = "", provisioningState }: ResourceRecord): Record<string, string> {
  return { name, resourceGroup: parseResourceId(id).group, resourceType: type, location, provisioningState };
}
