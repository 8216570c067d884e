import { CLUSTER_ACCESS } from "../../clusters/aks/access-schema.ts";
import { CONNECTED_CLUSTERS } from "../../clusters/connected/schema.ts";
import { NOMAD_CLUSTERS } from "../../clusters/nomad/names.ts";
import { sameText } from "../../common/resource-id.ts";
import {
  scanRecords,
  writeCursor,
  type Caller,
  type Context,
  type Page,
  type PageRequest,
  type Registry,
  type ResourceRecord,
  type Row,
  type Store,
} from "../../engine/index.ts";
import { targetTypeOf } from "../placements/payloads/index.ts";
import { secretPayload } from "../placements/payloads/secret.ts";
import { PLACEMENTS } from "../placements/spec/schema.ts";
import { secretSyncs } from "../secret-syncs/secret-syncs.ts";
import { describeCluster } from "./clusters.ts";
import { InventoryFilter, InventoryItem, ITEM_KINDS } from "./items.ts";
import { Lookups } from "./lookups.ts";
import { describeDelivery, describeUnreached } from "./placed-targets.ts";
import { describeRollout } from "./rollouts.ts";
import { describeSync } from "./targets.ts";

/** Keeps a page to a few megabytes when single targets hold hundreds of objects. */
const OBJECTS_PER_PAGE = 20_000;

interface ItemSource {
  kind: InventoryItem["kind"];
  type: string;
  describe(record: ResourceRecord, lookups: Lookups): Promise<InventoryItem[]>;
}

const SOURCES: readonly ItemSource[] = [
  { kind: "cluster", type: CONNECTED_CLUSTERS, describe: describeCluster },
  { kind: "cluster", type: CLUSTER_ACCESS, describe: describeCluster },
  { kind: "cluster", type: NOMAD_CLUSTERS, describe: describeCluster },
  { kind: "target", type: secretSyncs.type, describe: describeSync },
  { kind: "rollout", type: PLACEMENTS, describe: describeRollout },
  { kind: "target", type: PLACEMENTS, describe: describeUnreached },
  { kind: "target", type: targetTypeOf(secretPayload), describe: describeDelivery },
];

export interface InventoryRequest extends PageRequest {
  caller: Pick<Caller, "may">;
  filter: InventoryFilter;
}

/** What is where, from the store alone: it asks no vault and no cluster. */
export class Inventory {
  readonly item = InventoryItem;
  readonly filter = InventoryFilter;
  readonly #store: Store;
  readonly #engine: { types: Registry; context(): Context };

  constructor(store: Store, engine: { types: Registry; context(): Context }) {
    this.#store = store;
    this.#engine = engine;
  }

  /** `top` counts the resources looked at, so a filter can leave a page short or empty. */
  async page({ caller, filter, top, skipToken }: InventoryRequest): Promise<Page<InventoryItem>> {
    const kinds = kindsOf(filter);
    const sources = SOURCES.filter(({ kind }) => kinds.includes(kind));
    const rows: Row<ResourceRecord>[] = [];
    for await (const row of scanRecords(this.#store, { types: sources.map(({ type }) => type), caller, skipToken })) {
      rows.push(row);
      if (rows.length > top) break;
    }
    const lookups = new Lookups({ context: this.#engine.context(), types: this.#engine.types, caller });
    const described = await Promise.all(
      rows.slice(0, top).map(async ({ value }) => {
        const applying = sources.filter(({ type }) => type === value.type);
        const items = await Promise.all(applying.map((source) => source.describe(value, lookups)));
        return items.flat().filter((item) => matches(item, filter));
      }),
    );
    const kept = withinObjectLimit(described);
    const last = kept.length < rows.length ? rows[kept.length - 1] : undefined;
    return { items: kept.flat(), skipToken: last && writeCursor({ key: last.key }) };
  }

  /** Everything, for the service's own use. */
  async *all(): AsyncGenerator<InventoryItem> {
    let skipToken: string | undefined;
    do {
      // One less than a scan holds, so that looking for a further row needs no further scan.
      const page = await this.page({ caller: { may: () => true }, filter: {}, top: 999, skipToken });
      yield* page.items;
      skipToken = page.skipToken;
    } while (skipToken);
  }
}

function kindsOf({ kind, state, vault, object }: InventoryFilter): InventoryItem["kind"][] {
  const onlyTargets = state ?? vault ?? object;
  return (kind ?? ITEM_KINDS).filter((each) => !onlyTargets || each === "target");
}

function matches(item: InventoryItem, { state, vault, object }: InventoryFilter): boolean {
  if (item.kind !== "target") return true;
  if (state && !state.includes(item.state)) return false;
  if (vault && !sameText(vault, item.vault)) return false;
  return !object || item.objects.some(({ name }) => sameText(name, object));
}

/**
 * Cuts the page short at `OBJECTS_PER_PAGE`. `described` has a list of items for each resource, and the first is always
 * kept.
 */
function withinObjectLimit(described: InventoryItem[][]): InventoryItem[][] {
  let objects = 0;
  for (const [index, items] of described.entries()) {
    for (const item of items) if (item.kind === "target") objects += item.objects.length;
    if (index > 0 && objects > OBJECTS_PER_PAGE) return described.slice(0, index);
  }
  return described;
}
