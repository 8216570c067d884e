import type { VNode } from "preact";
import { useAddressState } from "../data/address.ts";
import type { Api } from "../data/api.ts";
import { PAUSE_PER_ROW_MS, type Fleet } from "../data/fleet.ts";
import { shortVersion } from "../data/format.ts";
import { rowKey, worseFirst, type Holding, type Row } from "../data/matrix.ts";
import { matcherOf } from "../data/search.ts";
import { usePoll } from "../data/use-poll.ts";
import { readVersions } from "../data/versions.ts";
import { Alert, Badge, Card, Empty, Search, When, Why } from "../parts/basics.tsx";
import { isPinnedBehind } from "../parts/cell.tsx";
import { rolloutLink } from "../parts/rollout-card.tsx";
import { Named, Table } from "../parts/table.tsx";
import { VersionList } from "../parts/versions.tsx";

/** Each answer takes a walk through the whole store, of which the user may see only a little. */
const LEAST_PAUSE_MS = 5000;

export function SecretPage(props: { api: Api; fleet: Fleet; vault: string; name: string }): VNode {
  const { api, fleet, vault, name } = props;
  const row = fleet.secrets.find(({ key }) => key === rowKey(vault, name));
  const { data, error, refresh } = usePoll(
    rowKey(vault, name),
    () => readVersions(api, vault, name),
    () => Math.max(LEAST_PAUSE_MS, fleet.targets.length * PAUSE_PER_ROW_MS),
  );
  return (
    <>
      <header>
        <h1>{row?.name ?? name}</h1>
        <p class="quiet">
          In the vault {vault}
          {row?.newest && [" · newest version ", <code>{shortVersion(row.newest)}</code>]}
        </p>
      </header>
      <Card title="Which versions are safe to revoke">
        {/* An old yes is worse than no answer, since a rollback may have brought the version back. */}
        {error && <Alert message={`${error} Revoke nothing until this can be told.`} />}
        {!error && !data && <Empty>Looking…</Empty>}
        {!error && data && (
          <VersionList api={api} fleet={fleet} reports={data} newest={row?.newest} onChange={refresh} />
        )}
      </Card>
      {row && <Holders row={row} />}
    </>
  );
}

function Holders({ row }: { row: Row }): VNode {
  const [search, setSearch] = useAddressState("q");
  const matches = matcherOf(search);
  const holdings = [...row.cells.values()]
    .flat()
    .filter(({ target, object, state }) =>
      matches([target.clusterName, `${target.namespace}/${target.name}`, state], [object?.version]),
    )
    .sort(
      (a, b) => worseFirst(a, b) || a.target.clusterName.localeCompare(b.target.clusterName, "en", { numeric: true }),
    );
  return (
    <Card
      title="Where it is"
      tools={<Search label="Filter by cluster or namespace" value={search} onChange={setSearch} />}
    >
      <Table
        noun="targets"
        pageName="page"
        items={holdings}
        keyOf={({ target, object }) =>
          `${target.resourceId} ${target.clusterId} ${target.namespace} ${object?.version}`
        }
        empty="Nothing matches."
        columns={{
          Target: ({ target }) => <Named name={target.clusterName} note={`${target.namespace}/${target.name}`} />,
          State: ({ state, target }) => [
            <Badge state={state} />,
            state !== "Current" && <Why reason={target.reason} />,
          ],
          Version: (holding) => [
            <code>{shortVersion(holding.object?.version)}</code>,
            isPinnedBehind(holding, row.newest) && <small> pinned</small>,
          ],
          Delivered: ({ object }) => <When time={object?.deliveredAt} />,
          ...(holdings.some(({ target }) => target.stage) && {
            Rollout: ({ target }: Holding) =>
              target.stage && <a href={rolloutLink(target.resourceId)}>Stage {target.stage}</a>,
          }),
        }}
      />
    </Card>
  );
}
