import type { VNode } from "preact";
import type { InventoryRollout } from "../../shared/resources/inventory/items.ts";
import { memberCount } from "../data/fleet.ts";
import { count, lastName, words } from "../data/format.ts";
import { Badge, Mark, toneOf, Why } from "./basics.tsx";
import { Named } from "./table.tsx";

const DELIVERS = { secret: "Secret", flux: "Flux configuration", nomadJob: "Nomad job" };

export function rolloutLink(id: string): string {
  return `#/rollouts/${encodeURIComponent(id)}`;
}

export function describeRollout({ delivers, fleetId }: InventoryRollout): string {
  return `${DELIVERS[delivers]} on fleet ${lastName(fleetId)}`;
}

export function RolloutCard({ rollout }: { rollout: InventoryRollout }): VNode {
  const { id, name, revision, state, stages, memberCounts, reason, warnings } = rollout;
  const done = `${memberCounts.Completed ?? memberCounts.RolledBack ?? 0} of ${count(memberCount(rollout), "member")} done`;
  return (
    <a class="card rollout" href={rolloutLink(id)}>
      <header>
        <Named name={name} note={`${describeRollout(rollout)} · revision ${revision ?? "pending"} · ${done}`} />
        <Badge state={state} />
      </header>
      <ol class="track">
        {stages.map((stage) => (
          <li class={toneOf(stage.state)}>
            <Mark tone={toneOf(stage.state)} />
            {stage.name}
            <span class="unseen">: {words(stage.state)}</span>
          </li>
        ))}
      </ol>
      <Why reason={reason} />
      {warnings?.map((warning) => (
        <Why key={warning.message} reason={warning} />
      ))}
    </a>
  );
}
