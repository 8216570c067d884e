import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Reason } from "../../shared/resources/inventory/items.ts";
import type { Api } from "../data/api.ts";
import { contains, DAY_MS, lastName, shortVersion, words } from "../data/format.ts";
import { usePoll } from "../data/use-poll.ts";
import { Alert, Badge, Card, Search, Toggle, When, Why, type Tone } from "../parts/basics.tsx";
import { Named, Table } from "../parts/table.tsx";

const PERIODS = { "Last hour": DAY_MS / 24, "Last day": DAY_MS, "Last 7 days": 7 * DAY_MS };
/** Another instance may commit an event a little after the time that it gave it. */
const OVERLAP_MS = 15_000;

interface Published {
  id: string;
  type: string;
  subject: string;
  time: string;
  data: {
    error?: Reason;
    caller?: string;
    stage?: string;
    revision?: number;
    operationName?: string;
    expiresOn?: string;
    objects?: { name: string; version: string }[];
  };
}

/** Gives a reader that fetches only what is new each time, and resolves to all so far, newest first. */
function follow(api: Api, periodMs: number): () => Promise<Published[]> {
  const seen = new Map<string, Published>();
  let sinceMs = Date.now() - periodMs;
  return async () => {
    const since = new Date(sinceMs).toISOString();
    for (const event of await api.list<Published>(`/events?$top=500&since=${since}`)) {
      seen.set(event.id, event);
      sinceMs = Math.max(sinceMs, Date.parse(event.time) - OVERLAP_MS);
    }
    for (const { id, time } of seen.values()) if (Date.parse(time) < Date.now() - periodMs) seen.delete(id);
    return [...seen.values()].reverse();
  };
}

export function EventsPage({ api }: { api: Api }): VNode {
  const [periodMs, setPeriodMs] = useState(PERIODS["Last hour"]);
  const [onlyFailures, setOnlyFailures] = useState(false);
  const [search, setSearch] = useState("");
  const read = useMemo(() => follow(api, periodMs), [periodMs]);
  const { data, error } = usePoll(String(periodMs), read, (events) => events.length * 2);
  const shown = (data ?? []).filter(
    (event) => (!onlyFailures || isFailure(event)) && contains(`${event.subject} ${titleOf(event)}`, search),
  );
  const tools = (
    <>
      <Toggle label="Only failures" value={onlyFailures} onChange={setOnlyFailures} />
      <select aria-label="Period" value={periodMs} onChange={(event) => setPeriodMs(Number(event.currentTarget.value))}>
        {Object.entries(PERIODS).map(([label, ms]) => (
          <option value={ms}>{label}</option>
        ))}
      </select>
      <Search label="Filter by resource or event" value={search} onChange={setSearch} />
    </>
  );
  return (
    <>
      <h1>Events</h1>
      <Alert message={error} />
      <Card title="Newest first" tools={tools}>
        <Table
          noun="events"
          items={shown}
          keyOf={({ id }) => id}
          empty={data ? "No such event in this period." : "Loading…"}
          columns={{
            When: ({ time }) => <When time={time} />,
            Event: (event) => <Badge state={titleOf(event)} tone={toneOfEvent(event)} />,
            Resource: ({ subject }) => <Named {...nameOf(subject)} />,
            Details: ({ data: facts }) => [detailsOf(facts), <Why reason={facts.error} />],
          }}
        />
      </Card>
    </>
  );
}

/** A placement's delivery is named after its member and its namespace, and ends in a hash. */
function nameOf(subject: string): { name: string; note: string } {
  const [, placement, member, namespace] = /\/placements\/([^/]+)\/\w+\/([^.]+)\.(.*)\.\w+$/.exec(subject) ?? [];
  if (placement) return { name: placement, note: [member, namespace].filter(Boolean).join(" · ") };
  return { name: lastName(subject), note: words(subject.split("/").at(-2) ?? "") };
}

function isFailure({ type }: Published): boolean {
  return /(Failure|Failed|RolledBack)$/.test(type);
}

function toneOfEvent(event: Published): Tone {
  if (isFailure(event)) return "bad";
  if (event.type.endsWith("AwaitingApproval")) return "held";
  if (/(NearExpiry|DriftRepaired)$/.test(event.type)) return "warn";
  return event.type.startsWith("FleetSync.") ? "good" : "idle";
}

function titleOf({ type }: Published): string {
  return words(type.replace(/^Microsoft\.Resources\.Resource|^FleetSync\./, "").replaceAll(".", ""));
}

function detailsOf({ operationName, objects = [], revision, stage, expiresOn, caller }: Published["data"]): string {
  return [
    /([^/]+)\/action$/.exec(operationName ?? "")?.[1],
    ...objects.slice(0, 3).map(({ name, version }) => `${name} ${shortVersion(version)}`),
    revision && `revision ${revision}`,
    stage && `stage ${stage}`,
    expiresOn && `expires ${new Date(expiresOn).toLocaleString()}`,
    caller && `by ${caller}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
