import type { VNode } from "preact";
import { count } from "../data/format.ts";
import { approveIntent } from "../data/intents.ts";
import { deliveryAtGate, membersIn, type Placement } from "../data/placement.ts";
import type { Controls } from "./rollout-actions.tsx";
import { DeliveryPreview } from "./rollout-delivery.tsx";

/** All that an approver needs, on a phone's first screen: what changes, how it has gone so far, and the button. */
export function Gate({
  placement,
  stage,
  controls,
}: {
  placement: Placement;
  stage: string;
  controls: Controls;
}): VNode {
  const { status } = placement;
  const earlier = status.stages.slice(
    0,
    status.stages.findIndex(({ name }) => name === stage),
  );
  const tried = earlier.flatMap(({ name }) => membersIn(status, name));
  const healthy = tried.filter(({ state, error }) => state === "Completed" && !error).length;
  const soFar =
    tried.length > 0 ? `It is done on ${healthy} of ${count(tried.length, "member")} so far.` : "No member has it yet.";
  return (
    <section class="card approval held" aria-label="Approval">
      <div>
        <h2>
          Revision {status.revision} awaits approval for {stage}
        </h2>
        <p class="quiet">
          {soFar} Approving sends it to {count(membersIn(status, stage).length, "member")}.
        </p>
      </div>
      <DeliveryPreview delivery={deliveryAtGate(placement)} placement={placement} stage={stage} />
      {controls.may("approve") ? (
        <button class="primary" onClick={() => controls.begin(approveIntent(placement, stage))}>
          Approve {stage}
        </button>
      ) : (
        <small>It takes the Approver role to approve.</small>
      )}
    </section>
  );
}
