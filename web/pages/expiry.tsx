import type { VNode } from "preact";
import { daysLeft, expiriesOf, SOON_DAYS, type Expiry } from "../data/expiries.ts";
import type { Fleet } from "../data/fleet.ts";
import { shortVersion } from "../data/format.ts";
import { Badge, Card, When } from "../parts/basics.tsx";
import { Named, Table } from "../parts/table.tsx";

const CLUSTERS_NAMED = 3;

export function ExpiryPage({ fleet }: { fleet: Fleet }): VNode {
  return (
    <>
      <h1>Expiry</h1>
      <Card title="Delivered versions and cluster credentials">
        <Table
          noun="dates"
          items={expiriesOf(fleet)}
          keyOf={({ key }) => key}
          empty="Nothing in use has an expiry date."
          columns={{
            What: ({ name, vault, version }) => (
              <Named name={name} note={version ? `${vault} · ${shortVersion(version)}` : "Cluster credential"} />
            ),
            State: urgency,
            Expires: ({ expiresOn }) => <When time={expiresOn} />,
            "In use on": ({ clusters }) => someOf([...clusters].sort()),
            Remedy: ({ version }) =>
              version ? "Add a new version in the vault." : "Give the cluster a new credential.",
          }}
        />
      </Card>
    </>
  );
}

function urgency({ expiresOn }: Expiry): VNode {
  const days = daysLeft(expiresOn);
  if (days <= 0) return <Badge state="Expired" />;
  return days <= SOON_DAYS ? <Badge state="Soon" tone="warn" /> : <Badge state="Valid" tone="good" />;
}

function someOf(names: string[]): string {
  const more = names.length - CLUSTERS_NAMED;
  return names.slice(0, CLUSTERS_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
