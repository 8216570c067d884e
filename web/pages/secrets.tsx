import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { InventoryRollout } from "../../shared/resources/inventory/items/schema.ts";
import { useAddressFlag, useAddressState } from "../data/address.ts";
import { isOpen, type Fleet } from "../data/fleet.ts";
import { matrixOf } from "../data/matrix.ts";
import { useIsNarrow } from "../data/use-narrow.ts";
import { Attention } from "../parts/attention.tsx";
import { Card, Empty, Search, Toggle } from "../parts/basics.tsx";
import { CellDetails, type CellAddress } from "../parts/cell.tsx";
import { Grid } from "../parts/grid.tsx";
import { RolloutCard } from "../parts/rollout-card.tsx";
import { SecretList } from "../parts/secret-list.tsx";
import { Summary } from "../parts/summary.tsx";
import { usePage } from "../parts/table.tsx";

const ROLLOUTS_PER_PAGE = 6;
/** Those that wait for a person. The last of these is shown first. */
const URGENT_STATES = ["Completed", "Stopped", "RolledBack", "Failed", "AwaitingApproval"];

export function SecretsPage({ fleet }: { fleet: Fleet }): VNode {
  return (
    <>
      <h1 class="unseen">Secrets</h1>
      <Summary fleet={fleet} />
      {fleet.attention.length > 0 && <Attention fleet={fleet} />}
      <OpenRollouts rollouts={fleet.rollouts} />
      <Versions fleet={fleet} />
    </>
  );
}

function OpenRollouts({ rollouts }: { rollouts: InventoryRollout[] }): VNode | null {
  const open = rollouts.filter(isOpen).sort((a, b) => URGENT_STATES.indexOf(b.state) - URGENT_STATES.indexOf(a.state));
  const { shown, pager } = usePage(open, ROLLOUTS_PER_PAGE, "open rollouts", "rolloutsPage");
  if (open.length === 0) return null;
  return (
    <section aria-label="Open rollouts">
      <div class="cards">
        {shown.map((rollout) => (
          <RolloutCard key={rollout.id} rollout={rollout} />
        ))}
      </div>
      {pager}
    </section>
  );
}

function Versions({ fleet: { secrets, clusters } }: { fleet: Fleet }): VNode {
  const [search, setSearch] = useAddressState("q");
  const [onlyBehind, setOnlyBehind] = useAddressFlag("behind");
  const [cell, setCell] = useState<CellAddress>();
  const matrix = useMemo(() => matrixOf(secrets, search, onlyBehind), [secrets, search, onlyBehind]);
  const byId = useMemo(() => new Map(clusters.map((cluster) => [cluster.id, cluster])), [clusters]);
  const View = useIsNarrow() ? SecretList : Grid;
  const tools = (
    <>
      <Toggle label="Only what is behind" value={onlyBehind} onChange={setOnlyBehind} />
      <Search label="Filter by secret or cluster" value={search} onChange={setSearch} />
    </>
  );
  return (
    <Card title="Which cluster holds which version" tools={tools}>
      {matrix.rows.length > 0 ? (
        <View matrix={matrix} clusters={byId} onOpen={setCell} />
      ) : (
        <Empty>{secrets.length > 0 ? "Nothing matches." : "No secret is placed yet. Try fleetsync apply."}</Empty>
      )}
      {cell && (
        <CellDetails
          row={secrets.find(({ key }) => key === cell.row)}
          clusterId={cell.clusterId}
          cluster={byId.get(cell.clusterId)}
          onClose={() => setCell(undefined)}
        />
      )}
    </Card>
  );
}
