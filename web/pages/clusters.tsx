import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { groupBy } from "../../shared/common/collections.ts";
import { isUnreachable, type Fleet } from "../data/fleet.ts";
import { contains, groupOf } from "../data/format.ts";
import { Badge, Card, Search, When, Why } from "../parts/basics.tsx";
import { Named, Table } from "../parts/table.tsx";

export function ClustersPage({ fleet: { clusters, targets } }: { fleet: Fleet }): VNode {
  const [search, setSearch] = useState("");
  const targetsOn = groupBy(targets, ({ clusterId }) => clusterId);
  const shown = clusters
    .filter(({ id, name }) => contains(`${name} ${groupOf(id)}`, search))
    .sort((a, b) => Number(isUnreachable(b)) - Number(isUnreachable(a)));
  return (
    <>
      <h1>Clusters</h1>
      <Card title="Reachability" tools={<Search label="Filter by name or group" value={search} onChange={setSearch} />}>
        <Table
          noun="clusters"
          items={shown}
          keyOf={({ id }) => id}
          empty={
            clusters.length > 0
              ? "Nothing matches."
              : "There is no cluster that you may read. Try fleetsync cluster add."
          }
          columns={{
            Cluster: ({ id, name }) => <Named name={name} note={groupOf(id)} />,
            Status: ({ connectivityStatus, reason }) => [<Badge state={connectivityStatus} />, <Why reason={reason} />],
            Platform: ({ platform, kubernetesVersion = "" }) =>
              platform === "nomad" ? "Nomad" : `Kubernetes ${kubernetesVersion}`,
            "Targets current": ({ id }) => {
              const own = targetsOn.get(id) ?? [];
              return `${own.filter(({ state }) => state === "Current").length} / ${own.length}`;
            },
            "Last reached": ({ lastConnectivityTime }) => <When time={lastConnectivityTime} />,
            "Credential expires": ({ credentialExpiresOn }) => <When time={credentialExpiresOn} otherwise="no date" />,
          }}
        />
      </Card>
    </>
  );
}
