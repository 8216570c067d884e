import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { InventoryRollout } from "../../shared/resources/inventory/items.ts";
import { placementPath, type Api } from "../data/api.ts";
import { isOpen, PAUSE_PER_ROW_MS, type Fleet } from "../data/fleet.ts";
import { shortVersion, words } from "../data/format.ts";
import type { Placement, Revision } from "../data/placement.ts";
import { usePoll } from "../data/use-poll.ts";
import { Alert, Badge, Card, Empty, When, Why } from "../parts/basics.tsx";
import { Confirm, intentsFor, rollbackIntent, type Intent } from "../parts/rollout-actions.tsx";
import { describeRollout, RolloutCard } from "../parts/rollout-card.tsx";
import { Stages } from "../parts/stages.tsx";
import { Table, usePage } from "../parts/table.tsx";

export function RolloutsPage({ fleet }: { fleet: Fleet }): VNode {
  const openFirst = fleet.rollouts.toSorted((a, b) => Number(isOpen(b)) - Number(isOpen(a)));
  const { shown, pager } = usePage(openFirst, 30, "rollouts");
  return (
    <>
      <h1>Rollouts</h1>
      {shown.length === 0 && <Empty>There is no placement that you may read.</Empty>}
      <div class="cards">
        {shown.map((rollout) => (
          <RolloutCard key={rollout.id} rollout={rollout} />
        ))}
      </div>
      {pager}
    </>
  );
}

async function readPlacement(api: Api, id: string): Promise<{ placement: Placement; revisions: Revision[] }> {
  const [{ properties }, revisions] = await Promise.all([
    api.call<{ properties: Placement }>(placementPath(id)),
    api.list<Revision>(placementPath(id, "/revisions")),
  ]);
  return { placement: properties, revisions: revisions.sort((a, b) => b.revision - a.revision) };
}

export function RolloutPage(props: { api: Api; rollout: InventoryRollout; onChange: () => void }): VNode {
  const { api, rollout, onChange } = props;
  const { id, name, allowedActions } = rollout;
  const { data, error, refresh } = usePoll(
    id,
    () => readPlacement(api, id),
    ({ placement }) => (placement.status.members?.length ?? 0) * PAUSE_PER_ROW_MS,
  );
  const [intent, setIntent] = useState<Intent>();
  if (!data) return error ? <Alert message={error} /> : <Empty>Loading…</Empty>;

  const { placement, revisions } = data;
  const { status } = placement;
  const intents = intentsFor(name, placement);
  const isAllowed = ({ action }: Intent): boolean => allowedActions.includes(action);
  async function send({ action, body }: Intent): Promise<void> {
    await api.call(placementPath(id, `/${action}`), body);
    refresh();
    onChange();
  }
  const button = (each: Intent): VNode => (
    <button key={each.action} class={each.look} disabled={!isAllowed(each)} onClick={() => setIntent(each)}>
      {each.label}
    </button>
  );
  const canReturnTo = ({ revision, state, barred }: Revision): boolean =>
    !barred && state === "Completed" && revision !== (status.rolledBackTo ?? status.revision);
  return (
    <>
      <Alert message={error} />
      <header class="heading">
        <div>
          <h1>
            {name} <Badge state={status.state} />
          </h1>
          <p class="quiet">{`${describeRollout(rollout)} · revision ${status.revision ?? "pending"}`}</p>
        </div>
        <div class="actions">
          <div>{intents.map(button)}</div>
          {!intents.every(isAllowed) && <small>Your role does not allow the dimmed actions.</small>}
        </div>
      </header>
      {status.message && <p class="alert idle">{status.message}</p>}
      {status.error && (
        <div class="alert bad">
          <Why reason={status.error} />
        </div>
      )}
      {status.warnings?.map((warning) => (
        <div class="alert warn" key={warning.message}>
          <Why reason={warning} />
        </div>
      ))}
      <Stages placement={placement} />
      <Card title="Revisions">
        <Table
          noun="revisions"
          items={revisions}
          keyOf={({ revision }) => revision}
          empty="None is recorded yet."
          columns={{
            Revision: ({ revision }) => <strong>{revision}</strong>,
            State: ({ state = "Superseded", barred }) => <Badge state={barred ? "Barred" : state} />,
            Made: ({ createdAt }) => <When time={createdAt} />,
            Cause: ({ cause }) => words(cause),
            "Vault versions": ({ objects = [] }) =>
              objects.map((object) => (
                <div>
                  {`${object.vault}/${object.name}`} <code>{shortVersion(object.version)}</code>
                </div>
              )),
            Action: (each) =>
              canReturnTo(each) &&
              button({ ...rollbackIntent(name, status.revision, each.revision), label: "Restore" }),
          }}
        />
      </Card>
      {intent && <Confirm intent={intent} send={() => send(intent)} onClose={() => setIntent(undefined)} />}
    </>
  );
}
