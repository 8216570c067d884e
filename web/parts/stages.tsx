import type { VNode } from "preact";
import { words } from "../data/format.ts";
import type { Member, Placement } from "../data/placement.ts";
import { Badge, Empty, Mark, toneOf, When, Why } from "./basics.tsx";
import { usePage } from "./table.tsx";

const MEMBERS_PER_PAGE = 25;
const FIRST_TO_SHOW = ["Deferred", "Running", "Failed"];

export function Stages({ placement }: { placement: Placement }): VNode {
  const { stages = [] } = placement.status;
  if (stages.length === 0) return <Empty>No member is chosen yet.</Empty>;
  return (
    <ol class="stages" aria-label="Stages">
      {stages.map((stage) => (
        <Stage key={stage.name} {...stage} placement={placement} />
      ))}
    </ol>
  );
}

function Stage(props: { name: string; state: string; waitUntil?: string; placement: Placement }): VNode {
  const { name, state, waitUntil, placement } = props;
  const { members = [], approvals = [], revision } = placement.status;
  const own = members
    .filter(({ stage }) => stage === name)
    .sort((a, b) => FIRST_TO_SHOW.indexOf(b.state) - FIRST_TO_SHOW.indexOf(a.state));
  const { shown, pager } = usePage(own, MEMBERS_PER_PAGE, "members");
  const approval = approvals.find((each) => each.stage === name && each.revision === revision);
  return (
    <li class={`stage ${toneOf(state)}`} aria-label={`Stage ${name}`}>
      <header>
        <h3>{name}</h3>
        <Badge state={state} />
      </header>
      {approval ? (
        <p class="gate">
          Approved by {approval.by} <When time={approval.at} />
        </p>
      ) : (
        placement.approvalBefore?.includes(name) && <p class="gate">Begins only after approval</p>
      )}
      <ul>
        {shown.map((member) => (
          <Seat key={member.name} {...member} />
        ))}
      </ul>
      {pager}
      {waitUntil && (
        <p class="gate">
          Its wait ends <When time={waitUntil} />
        </p>
      )}
    </li>
  );
}

function Seat({ name, state, revision, holds, waitingFor, message, error }: Member): VNode {
  return (
    <li class={toneOf(state)}>
      <div>
        <Mark tone={toneOf(state)} />
        <strong>{name}</strong>
        <small>
          {words(state)} · {revision ? `revision ${revision}` : "nothing yet"}
          {holds !== undefined && holds !== revision && ` · holds ${holds}`}
        </small>
      </div>
      {waitingFor && <p class="why">Waiting for {waitingFor}</p>}
      {message && <p class="why">{message}</p>}
      <Why reason={error} />
    </li>
  );
}
