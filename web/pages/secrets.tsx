import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { InventoryTarget } from "../../shared/resources/inventory/items.ts";
import { daysLeft, expiriesOf, SOON_DAYS } from "../data/expiries.ts";
import { isFaulty, isOpen, isUnreachable, type Fleet } from "../data/fleet.ts";
import { count, span } from "../data/format.ts";
import { matrixOf, worseFirst, type Holding, type Row } from "../data/matrix.ts";
import { Badge, Card, Empty, Search, Toggle, When, Why, type Tone } from "../parts/basics.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Grid, type CellAddress } from "../parts/grid.tsx";
import { RolloutCard, rolloutLink } from "../parts/rollout-card.tsx";
import { Named, Table } from "../parts/table.tsx";

const ROLLOUTS_SHOWN = 4;

export function SecretsPage({ fleet }: { fleet: Fleet }): VNode {
  const { targets, rollouts } = fleet;
  const [search, setSearch] = useState("");
  const [onlyBehind, setOnlyBehind] = useState(false);
  const [cell, setCell] = useState<CellAddress>();
  const matrix = useMemo(() => matrixOf(targets, search, onlyBehind), [targets, search, onlyBehind]);
  const faulty = targets.filter(isFaulty).sort(worseFirst);
  const open = rollouts.filter(isOpen).slice(0, ROLLOUTS_SHOWN);
  const tools = (
    <>
      <Toggle label="Only what is behind" value={onlyBehind} onChange={setOnlyBehind} />
      <Search label="Filter by secret or cluster" value={search} onChange={setSearch} />
    </>
  );
  const row = matrix.rows.find(({ key }) => key === cell?.row);
  return (
    <>
      <h1 class="unseen">Secrets</h1>
      <Summary fleet={fleet} />
      {faulty.length > 0 && <Faults targets={faulty} />}
      {open.length > 0 && (
        <div class="cards">
          {open.map((rollout) => (
            <RolloutCard key={rollout.id} rollout={rollout} />
          ))}
        </div>
      )}
      <Card title="Which cluster holds which version" tools={tools}>
        {matrix.rows.length > 0 ? (
          <Grid matrix={matrix} onOpen={setCell} />
        ) : (
          <Empty>{targets.length > 0 ? "Nothing matches." : "No secret is placed yet. Try fleetsync apply."}</Empty>
        )}
      </Card>
      {cell && <Details row={row} clusterId={cell.clusterId} onClose={() => setCell(undefined)} />}
    </>
  );
}

function Summary({ fleet }: { fleet: Fleet }): VNode {
  const { targets, clusters, rollouts } = fleet;
  const current = targets.filter(({ state }) => state === "Current").length;
  const faulty = targets.filter(isFaulty).length;
  const connected = clusters.filter(({ connectivityStatus }) => connectivityStatus === "Connected").length;
  const lost = clusters.filter(isUnreachable).length;
  const gated = rollouts.filter(({ state }) => state === "AwaitingApproval").length;
  const soon = expiriesOf(fleet).filter(({ expiresOn }) => daysLeft(expiresOn) <= SOON_DAYS);
  const firstEnd = soon[0]?.expiresOn;
  const first = firstEnd && (daysLeft(firstEnd) > 0 ? `The first in ${span(firstEnd)}` : "One has expired");
  return (
    <div class="tiles">
      <Tile href="#/" label="Targets current" value={current} of={targets.length} tone={faulty ? "warn" : "good"}>
        {faulty ? `${faulty} stale or failed` : "None stale or failed"}
      </Tile>
      <Tile
        href="#/clusters"
        label="Clusters connected"
        value={connected}
        of={clusters.length}
        tone={lost ? "bad" : "good"}
      >
        {lost ? `${lost} unreachable` : "None unreachable"}
      </Tile>
      <Tile
        href="#/rollouts"
        label="Open rollouts"
        value={rollouts.filter(isOpen).length}
        tone={gated ? "held" : "idle"}
      >
        {gated ? `${gated} awaiting approval` : "None awaits approval"}
      </Tile>
      <Tile href="#/expiry" label={`Expiring in ${SOON_DAYS} days`} value={soon.length} tone={first ? "warn" : "idle"}>
        {first ?? "Nothing soon"}
      </Tile>
    </div>
  );
}

function Tile(props: { href: string; label: string; value: number; of?: number; tone: Tone; children: string }): VNode {
  return (
    <a class={`card tile ${props.tone}`} href={props.href}>
      <span>{props.label}</span>
      <strong>
        {props.value.toLocaleString("en")}
        {props.of !== undefined && <small> / {props.of.toLocaleString("en")}</small>}
      </strong>
      <em>{props.children}</em>
    </a>
  );
}

function Faults({ targets }: { targets: InventoryTarget[] }): VNode {
  return (
    <Card title="Needs attention">
      <Table
        noun="targets"
        size={5}
        items={targets}
        empty=""
        keyOf={({ resourceId, clusterId, namespace }) => `${resourceId} ${clusterId} ${namespace}`}
        columns={{
          State: ({ state }) => <Badge state={state} />,
          Target: ({ clusterName, namespace, name }) => <Named name={clusterName} note={`${namespace}/${name}`} />,
          Since: ({ behindSince }) => <When time={behindSince} />,
          "Cause and remedy": ({ reason }) => <Why reason={reason} />,
        }}
      />
    </Card>
  );
}

function Details({ row, clusterId, onClose }: { row?: Row; clusterId: string; onClose: () => void }): VNode {
  const holdings = row?.cells.get(clusterId) ?? [];
  const title = holdings[0] ? `${row?.name} on ${holdings[0].target.clusterName}` : "Nothing to show";
  return (
    <Dialog drawer title={title} onClose={onClose}>
      <p class="quiet">{holdings.length > 0 ? count(holdings.length, "target") : "It has left this view."}</p>
      {holdings.map((holding) => (
        <HoldingDetails {...holding} />
      ))}
    </Dialog>
  );
}

function HoldingDetails({ target, object }: Holding): VNode {
  const { resourceId, revision, stage } = target;
  const facts = {
    Vault: target.vault,
    Version: <code>{object?.version ?? "none delivered"}</code>,
    "Behind since": target.behindSince && <When time={target.behindSince} />,
    Delivered: <When time={target.deliveredAt} />,
    Verified: <When time={target.verifiedAt} />,
    Expires: <When time={object?.expiresOn} />,
    Rollout: stage && (
      <a
        href={rolloutLink(resourceId)}
      >{`Stage ${stage}, ${revision ? `pinned to revision ${revision}` : "not reached yet"}`}</a>
    ),
    Resource: <code>{resourceId}</code>,
  };
  return (
    <article>
      <header>
        <h3>{`${target.namespace}/${target.name}`}</h3>
        <Badge state={target.state} />
      </header>
      <Why reason={target.reason} />
      <dl>{Object.entries(facts).map(([term, value]) => value && [<dt>{term}</dt>, <dd>{value}</dd>])}</dl>
    </article>
  );
}
