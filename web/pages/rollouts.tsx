import type { VNode } from "preact";
import { useAddressState } from "../data/address.ts";
import type { Fleet } from "../data/fleet.ts";
import { describeRollout, describeState, standingOf, STANDINGS } from "../data/rollout-summary.ts";
import { matcherOf } from "../data/search.ts";
import { Empty, Search } from "../parts/basics.tsx";
import { RolloutCard } from "../parts/rollout-card.tsx";
import { usePage } from "../parts/table.tsx";

const ROLLOUTS_PER_PAGE = 30;

export function RolloutsPage({ fleet: { rollouts } }: { fleet: Fleet }): VNode {
  const [search, setSearch] = useAddressState("q");
  const [asked, setStanding] = useAddressState("show");
  const matches = matcherOf(search);
  const found = rollouts.filter((rollout) => matches([rollout.name, describeRollout(rollout), describeState(rollout)]));
  const groups = Object.entries(STANDINGS).map(([key, label]) => ({
    key,
    label,
    items: found.filter((rollout) => standingOf(rollout) === key),
  }));
  const all = { key: "", label: "All", items: groups.flatMap(({ items }) => items) };
  const chosen = groups.find(({ key }) => key === asked) ?? all;
  const { shown, pager } = usePage(chosen.items, ROLLOUTS_PER_PAGE, "rollouts", "page");
  return (
    <>
      <h1>Rollouts</h1>
      <div class="rollout-filters">
        <div role="group" aria-label="Show">
          {[all, ...groups].map(({ key, label, items }) => (
            <button key={key} aria-pressed={key === chosen.key} onClick={() => setStanding(key)}>
              {label} <span>{items.length}</span>
            </button>
          ))}
        </div>
        <Search label="Filter by name, fleet or group" value={search} onChange={setSearch} />
      </div>
      {shown.length === 0 && (
        <Empty>{rollouts.length === 0 ? "There is no placement that you may read." : "Nothing matches."}</Empty>
      )}
      <div class="cards">
        {shown.map((rollout) => (
          <RolloutCard key={rollout.id} rollout={rollout} />
        ))}
      </div>
      {pager}
    </>
  );
}
