import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../data/api.ts";
import { count } from "../data/format.ts";
import type { Placement } from "../data/placement.ts";
import { Alert } from "./basics.tsx";
import { Dialog } from "./dialog.tsx";

/** It is fixed when its button is pressed, so what is sent is what was read, however the rollout moves meanwhile. */
export interface Intent {
  action: string;
  label: string;
  question: string;
  effect: string;
  body: object;
  look?: "primary" | "danger";
}

/** What makes sense in the rollout's present state. */
export function intentsFor(name: string, { status }: Placement): Intent[] {
  const { state, revision = 0, awaitingApproval: stage, members = [] } = status;
  const waiting = members.filter((member) => member.stage === stage).length;
  const intents: (Intent | false)[] = [
    stage !== undefined && {
      action: "approve",
      label: `Approve ${stage}`,
      body: { stage, revision },
      look: "primary",
      question: `Approve revision ${revision} of ${name} for ${stage}?`,
      effect: `It goes to ${count(waiting, "member")} now. The approval is recorded under your name.`,
    },
    ["Running", "AwaitingApproval"].includes(state) && {
      action: "stop",
      label: "Stop",
      body: {},
      question: `Stop the rollout of ${name}?`,
      effect: "Members that have begun finish, and no other begins. You can resume it later.",
    },
    ["Stopped", "Failed"].includes(state) && {
      action: "start",
      label: "Resume",
      body: {},
      look: "primary",
      question: `Resume the rollout of ${name}?`,
      effect: `Revision ${revision} goes on from where it halted.`,
    },
    state === "RolledBack" && {
      action: "retry",
      label: "Retry",
      body: { from: revision },
      question: `Roll ${name} out again?`,
      effect: "The spec and the vault's newest versions go out as a new revision, stage by stage.",
    },
    revision > 1 && !status.rolledBackTo && rollbackIntent(name, revision),
    {
      action: "pushNow",
      label: "Push now",
      body: { from: status.revision },
      look: "danger",
      question: `Push ${name} to every member now?`,
      effect:
        `This is for a leak. The vault is read afresh and ${count(members.length, "member")} get the result at once, ` +
        "with no stages and no approval. It never rolls back, and every earlier revision is barred for good.",
    },
  ];
  return intents.filter((intent) => intent !== false);
}

export function rollbackIntent(name: string, from: number | undefined, revision?: number): Intent {
  const to = revision === undefined ? "the last good revision" : `revision ${revision}`;
  return {
    action: "rollback",
    label: "Roll back",
    body: { from, revision },
    question: `Roll ${name} back to ${to}?`,
    effect: "Every member that has moved on gets the earlier revision again, and its workloads restart.",
  };
}

export function Confirm(props: { intent: Intent; send: () => Promise<unknown>; onClose: () => void }): VNode {
  const { intent, send, onClose } = props;
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  function confirm(): void {
    if (busy) return;
    setBusy(true);
    send().then(onClose, (thrown: unknown) => {
      setError(messageOf(thrown));
      setBusy(false);
    });
  }
  // Cancel comes first, so it has the focus and a stray Enter does no harm.
  return (
    <Dialog title={intent.question} onClose={onClose}>
      <p>{intent.effect}</p>
      <Alert message={error} />
      <footer>
        <button onClick={onClose}>Cancel</button>
        <button class={intent.look ?? "primary"} aria-disabled={busy} onClick={confirm}>
          {intent.label}
        </button>
      </footer>
    </Dialog>
  );
}
