import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { InventoryAttention } from "../../shared/resources/inventory/items/schema.ts";
import type { Fleet } from "../data/fleet.ts";
import { Card, Mark, When, type Tone } from "./basics.tsx";
import { destinationsIn, type Destination } from "./destinations.ts";
import { Prose, Remedy } from "./prose.tsx";
import { usePage } from "./table.tsx";

const CAUSES_PER_PAGE = 5;
const LINKS_SHOWN = 6;
const TONES: Record<InventoryAttention["severity"], Tone> = { error: "bad", warning: "warn", info: "held" };

/** One row for each cause. The words are the service's, so they are those of `fleetsync status` and of the alerts. */
export function Attention({ fleet }: { fleet: Fleet }): VNode {
  const { shown, pager } = usePage(fleet.attention, CAUSES_PER_PAGE, "causes", "attentionPage");
  const destinations = useMemo(() => destinationsIn(fleet), [fleet]);
  return (
    <Card title="Needs attention">
      <ul class="causes">
        {shown.map((item) => {
          const ids = [...item.clusterIds, ...item.resourceIds];
          const links = ids.flatMap((id) => destinations.get(id.toLowerCase()) ?? []);
          return <Cause key={`${item.code} ${ids[0]} ${item.message}`} item={item} links={links} />;
        })}
      </ul>
      {pager}
    </Card>
  );
}

function Cause({ item, links }: { item: InventoryAttention; links: Destination[] }): VNode {
  const { severity, code, message, remedy, since } = item;
  const ordered = inOrder(item, links);
  return (
    <li class={TONES[severity]}>
      <span class="severity" role="img" aria-label={severity}>
        <Mark tone={TONES[severity]} />
      </span>
      <div>
        <p class="cause">
          <Prose text={message} />
        </p>
        <p class="remedy">
          <Remedy text={remedy} />
        </p>
        <p class="affected">
          {ordered.slice(0, LINKS_SHOWN).map(({ href, kind, name }) => (
            <a key={href} class="chip" href={href}>
              <small>{kind}</small> {name}
            </a>
          ))}
          {ordered.length > LINKS_SHOWN && <small>and more</small>}
        </p>
      </div>
      <p class="facts">
        <code>{code}</code>
        <small>
          {item.count.toLocaleString("en")} affected
          {since && [" · began ", <When time={since} />]}
        </small>
      </p>
    </li>
  );
}

/** Where the cause lies comes first. A rollout's or a secret's own page lists its clusters. */
function inOrder({ category }: InventoryAttention, links: Destination[]): Destination[] {
  const distinct = [...new Map(links.map((link) => [link.href, link])).values()];
  const clusters = distinct.filter(({ kind }) => kind === "Cluster");
  const others = distinct.filter(({ kind }) => kind !== "Cluster");
  if (category === "cluster") return [...clusters, ...others];
  return category === "target" || others.length === 0 ? [...others, ...clusters] : others;
}
