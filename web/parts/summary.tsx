import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { groupBy } from "../../shared/common/collections.ts";
import { linkTo } from "../data/address.ts";
import { expiriesOf, SOON_DAYS } from "../data/expiries.ts";
import { isOpen, type Fleet } from "../data/fleet.ts";
import { span, words } from "../data/format.ts";
import { WORST_FIRST } from "../data/matrix.ts";
import { toneOf, type Tone } from "./basics.tsx";

interface TileProps {
  href: string;
  label: string;
  value: number;
  of?: number;
  tone: Tone;
  note: string;
}

const CONDITIONS_WORST_FIRST = ["Offline", "Expired", "Refusing", "Connecting", "Connected"];
const ROLLOUTS_WORST_FIRST = [
  "Failed",
  "RolledBack",
  "Stopped",
  "CompletedInPart",
  "AwaitingApproval",
  "Stopping",
  "Running",
];

export function Summary({ fleet }: { fleet: Fleet }): VNode {
  const tiles = useMemo(() => tilesOf(fleet), [fleet]);
  return (
    <div class="tiles">
      {tiles.map(({ href, label, value, of, tone, note }) => (
        <a key={label} class={`card tile ${tone}`} href={href}>
          <span>{label}</span>
          <strong>
            {value.toLocaleString("en")}
            {of !== undefined && <small> / {of.toLocaleString("en")}</small>}
          </strong>
          <em>{note}</em>
        </a>
      ))}
    </div>
  );
}

function tilesOf(fleet: Fleet): TileProps[] {
  const statesOf = (items: { state: string }[]): string[] => items.map(({ state }) => state);
  const targets = share(statesOf(fleet.targets), WORST_FIRST, "Current");
  const deliveries = share(statesOf(fleet.deliveries), WORST_FIRST, "Current");
  const conditions = fleet.clusters.map(({ condition }) => condition);
  const open = statesOf(fleet.rollouts.filter(isOpen)).map((state) =>
    state === "Completed" ? "CompletedInPart" : state,
  );
  const behind = linkTo("#/", { behind: targets.value === targets.of ? "" : "1" });
  return [
    { href: behind, label: "Targets current", ...targets },
    ...(deliveries.of ? [{ href: "#/deliveries", label: "Deliveries current", ...deliveries }] : []),
    { href: "#/clusters", label: "Clusters connected", ...share(conditions, CONDITIONS_WORST_FIRST, "Connected") },
    {
      href: "#/rollouts",
      label: "Open rollouts",
      value: open.length,
      ...(tally(open, ROLLOUTS_WORST_FIRST) ?? { tone: "idle", note: "None under way" }),
    },
    { href: "#/expiry", label: `Expiring in ${SOON_DAYS} days`, ...expiring(fleet) },
  ];
}

/** Green only when every one is in order. */
function share(states: string[], worstFirst: readonly string[], inOrder: string): Omit<TileProps, "href" | "label"> {
  const others = states.filter((state) => state !== inOrder);
  const whole: Pick<TileProps, "tone" | "note"> =
    states.length > 0 ? { tone: "good", note: `All ${inOrder.toLowerCase()}` } : { tone: "idle", note: "None yet" };
  return { value: states.length - others.length, of: states.length, ...(tally(others, worstFirst) ?? whole) };
}

/** Such as `1 failed · 3 held`, in the tone of the worst. A state that is not in the order comes last. */
function tally(states: string[], worstFirst: readonly string[]): Pick<TileProps, "tone" | "note"> | undefined {
  const groups = groupBy(states, (state) => state);
  const present = [...new Set([...worstFirst, ...groups.keys()])].filter((state) => groups.has(state));
  const counts = present.map(
    (state) => `${groups.get(state)?.length.toLocaleString("en")} ${words(state).toLowerCase()}`,
  );
  return present[0] === undefined ? undefined : { tone: toneOf(present[0]), note: counts.join(" · ") };
}

function expiring(fleet: Fleet): Pick<TileProps, "value" | "tone" | "note"> {
  const byUrgency = groupBy(expiriesOf(fleet), ({ urgency }) => urgency);
  const [soon, expired] = [byUrgency.get("Soon") ?? [], byUrgency.get("Expired") ?? []];
  const value = soon.length;
  if (expired.length > 0) return { value, tone: "bad", note: `${expired.length} already expired` };
  if (soon[0]) return { value, tone: "warn", note: `The first in ${span(soon[0].expiresOn)}` };
  return { value, tone: "idle", note: "Nothing soon" };
}
