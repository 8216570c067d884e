import type { VNode } from "preact";
import type { InventoryDelivery } from "../../shared/resources/inventory/items/schema.ts";
import { useAddressFlag, useAddressState } from "../data/address.ts";
import type { Fleet } from "../data/fleet.ts";
import { byName } from "../data/format.ts";
import { worseFirst } from "../data/matrix.ts";
import { matcherOf } from "../data/search.ts";
import { Badge, Card, Search, Toggle, When, Why } from "../parts/basics.tsx";
import { Trouble } from "../parts/cell.tsx";
import { rolloutLink } from "../parts/rollout-card.tsx";
import { Named, Table } from "../parts/table.tsx";

const KINDS = { flux: "Flux source", nomadJob: "Nomad job" };

export function DeliveriesPage({ fleet: { deliveries, clusters } }: { fleet: Fleet }): VNode {
  const [search, setSearch] = useAddressState("q");
  const [onlyBehind, setOnlyBehind] = useAddressFlag("behind");
  const matches = matcherOf(search);
  const byId = new Map(clusters.map((cluster) => [cluster.id, cluster]));
  const shown = deliveries
    .filter(({ state }) => !onlyBehind || state !== "Current")
    .filter(({ name, delivers, namespace, clusterName, state, reason, running, source }) =>
      matches([name, KINDS[delivers], namespace, clusterName, state, reason?.code, running, source]),
    )
    .sort((a, b) => worseFirst(a, b) || byName(a, b) || a.clusterName.localeCompare(b.clusterName));
  const tools = (
    <>
      <Toggle label="Only what is behind" value={onlyBehind} onChange={setOnlyBehind} />
      <Search label="Filter by name or cluster" value={search} onChange={setSearch} />
    </>
  );
  return (
    <>
      <h1>Deliveries</h1>
      <Card title="Flux sources and Nomad jobs" tools={tools}>
        <Table
          noun="deliveries"
          pageName="page"
          items={shown}
          keyOf={({ resourceId, clusterId, namespace }) => `${resourceId} ${clusterId} ${namespace}`}
          empty={deliveries.length > 0 ? "Nothing matches." : "There is no Flux source or Nomad job that you may read."}
          columns={{
            What: ({ name, delivers, namespace }) => <Named name={name} note={`${KINDS[delivers]} in ${namespace}`} />,
            Cluster: ({ clusterId, clusterName }) => [`${clusterName} `, <Trouble cluster={byId.get(clusterId)} />],
            State: ({ state, reason }) => [<Badge state={state} />, <Why reason={reason} />],
            Runs: (delivery) => <Named name={<Running {...delivery} />} note={delivery.source} />,
            ...(deliveries.some(({ stage }) => stage) && {
              Rollout: ({ resourceId, stage, holds }: InventoryDelivery) =>
                stage && <a href={rolloutLink(resourceId)}>{holds ? `Holds revision ${holds}` : `Stage ${stage}`}</a>,
            }),
            Verified: ({ verifiedAt }) => <When time={verifiedAt} otherwise="not yet" />,
          }}
        />
      </Card>
    </>
  );
}

/** Flux's revisions end in a whole digest, such as `main@sha1:…`. */
function Running({ running, delivers }: InventoryDelivery): VNode {
  if (running === undefined) return <span class="quiet">not known</span>;
  const isBareVersion = delivers === "nomadJob" && /^\d+$/.test(running);
  return (
    <code title={running}>
      {isBareVersion ? `version ${running}` : running.replace(/([0-9a-f]{12})[0-9a-f]{28,}$/, "$1")}
    </code>
  );
}
