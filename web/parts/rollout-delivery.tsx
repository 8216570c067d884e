import type { VNode } from "preact";
import type { Reason } from "../../shared/resources/inventory/items.ts";
import { shortVersion } from "../data/format.ts";
import { membersIn, revisionsHeldBy, type Delivery, type FieldChange, type Placement } from "../data/placement.ts";
import { Why } from "./basics.tsx";

/** What would be delivered, beside what the members hold now: those of one stage, or all. */
export function DeliveryPreview(props: { delivery: Delivery; placement: Placement; stage?: string }): VNode {
  const { delivery, placement, stage } = props;
  const { revision, objects, specChanges, warnings } = delivery;
  const { status, revisions } = placement;
  const held = revisionsHeldBy(stage === undefined ? status.members : membersIn(status, stage), revisions);
  const heldObjects = held.flatMap((each) => each.objects);
  // An override may take an object of the same name from another vault, and a dry run names no vaults.
  const delivered = new Set(objects.map(({ version }) => version));
  const replacedVersions = (name: string): string[] => [
    ...new Set(
      heldObjects.filter((each) => each.name === name && !delivered.has(each.version)).map((each) => each.version),
    ),
  ];
  return (
    <>
      <section class="preview" aria-label="What it delivers">
        <h3>{revision === undefined ? "What it delivers" : `It goes back to revision ${revision}`}</h3>
        <dl>
          {objects.map(({ name, version }) => (
            <ObjectChange
              name={name}
              from={replacedVersions(name)}
              to={version}
              isHeld={heldObjects.some((each) => each.version === version)}
            />
          ))}
          {specChanges?.map((change) => (
            <SpecChange {...change} />
          ))}
        </dl>
        {specChanges?.length === 0 && (
          <p class="quiet">{held.length > 0 ? "The spec stays as it is." : "It is the first delivery."}</p>
        )}
      </section>
      <Warnings warnings={warnings} />
    </>
  );
}

function ObjectChange({
  name,
  from,
  to,
  isHeld,
}: {
  name: string;
  from: string[];
  to: string;
  isHeld: boolean;
}): VNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        {from.length > 0 && <Former text={from.map(shortVersion).join(", ")} />}
        <code title={to}>{shortVersion(to)}</code>
        {from.length === 0 && isHeld && <small> unchanged</small>}
      </dd>
    </div>
  );
}

function SpecChange({ field, from, to, writeOnly }: FieldChange): VNode {
  const text = (value: unknown): string =>
    value === undefined ? "not set" : typeof value === "string" ? value : JSON.stringify(value);
  return (
    <div>
      <dt>{field.replace(/^properties\./, "")}</dt>
      <dd>
        {!writeOnly && <Former text={text(from)} />}
        {writeOnly ? <small>changes, and is write-only</small> : <code>{text(to)}</code>}
      </dd>
    </div>
  );
}

function Former({ text }: { text: string }): VNode {
  return (
    <span class="quiet">
      <code>{text}</code> →{" "}
    </span>
  );
}

export function Warnings({ warnings }: { warnings: readonly Reason[] }): VNode | null {
  if (warnings.length === 0) return null;
  return (
    <ul class="alert warn warnings" aria-label="Warnings">
      {warnings.map((warning) => (
        <li key={warning.message}>
          <Why reason={warning} />
        </li>
      ))}
    </ul>
  );
}
