// The answer of `GET /inventory/versions`, and an Owner's dismissal of a use.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Reason } from "../../shared/resources/inventory/items/schema.ts";
import type { Use, VersionReport } from "../../shared/resources/versions/schema.ts";
import { messageOf, type Api } from "../data/api.ts";
import type { Fleet } from "../data/fleet.ts";
import { count, lastName, shortVersion, words } from "../data/format.ts";
import { dismiss } from "../data/versions.ts";
import { Alert, Badge, Empty, When, Why } from "./basics.tsx";
import { Dialog } from "./dialog.tsx";
import { rolloutLink } from "./rollout-card.tsx";
import { Named, usePage } from "./table.tsx";

const VERSIONS_PER_PAGE = 10;
const USES_PER_PAGE = 10;

/** It is fixed when its button is pressed, so what is dismissed is what was read. */
interface Dismissal {
  report: VersionReport;
  uses: Use[];
}

export function VersionList(props: {
  api: Api;
  fleet: Fleet;
  reports: VersionReport[];
  newest: string | undefined;
  onChange: () => void;
}): VNode {
  const { api, fleet, reports, newest, onChange } = props;
  const { shown, pager } = usePage(reports, VERSIONS_PER_PAGE, "versions", "versionsPage");
  const [dismissal, setDismissal] = useState<Dismissal>();
  const rollouts = useMemo(() => new Set(fleet.rollouts.map(({ id }) => id)), [fleet.rollouts]);
  // Most warnings are about the secret, and so come with every version. Those are told once.
  const shared = (reports[0]?.warnings ?? []).filter((warning) =>
    reports.every(({ warnings }) => isAmong(warning, warnings)),
  );
  if (reports.length === 0) return <Empty>No delivery of this secret is on record that your role lets you read.</Empty>;
  return (
    <>
      <Warnings warnings={shared} />
      <ul class="versions">
        {shown.map((report) => (
          <Version
            key={report.version}
            {...{ report, shared, rollouts }}
            isNewest={report.version === newest}
            onDismiss={(uses) => setDismissal({ report, uses })}
          />
        ))}
      </ul>
      {pager}
      {dismissal && (
        <ConfirmDismissal
          {...dismissal}
          send={() => dismiss(api, dismissal.report, dismissal.uses).then(onChange)}
          onClose={() => setDismissal(undefined)}
        />
      )}
    </>
  );
}

function isAmong({ message }: Reason, warnings: readonly Reason[]): boolean {
  return warnings.some((each) => each.message === message);
}

function Warnings({ warnings }: { warnings: readonly Reason[] }): VNode {
  return (
    <>
      {warnings.map((warning) => (
        <div key={warning.message} class="alert warn">
          <Why reason={warning} />
        </div>
      ))}
    </>
  );
}

interface VersionProps {
  report: VersionReport;
  /** The warnings that are shown above the list. */
  shared: Reason[];
  isNewest: boolean;
  rollouts: ReadonlySet<string>;
  onDismiss: (uses: Use[]) => void;
}

function Version(props: VersionProps): VNode {
  const { version, state, retiredAt, useCount, warnings } = props.report;
  const isRetired = state === "Retired";
  const isQualified = warnings.length > 0;
  return (
    <li aria-label={`Version ${shortVersion(version)}`}>
      <header>
        {isRetired ? (
          <Badge state="Safe to revoke" tone={isQualified ? "warn" : "good"} />
        ) : (
          <Badge state="In use" tone={props.isNewest ? "idle" : "held"} />
        )}
        <code>{version}</code>
        {props.isNewest && <span class="chip">Newest in the vault</span>}
        {isRetired && props.shared.length > 0 && <small>Mind the warning above</small>}
        <small class="aside">
          {isRetired ? ["Its last use ended ", <When time={retiredAt} />] : count(useCount, "use")}
        </small>
      </header>
      <Warnings warnings={warnings.filter((warning) => !isAmong(warning, props.shared))} />
      {!isRetired && <Uses {...props} />}
    </li>
  );
}

function Uses({ report, isNewest, rollouts, onDismiss }: VersionProps): VNode {
  const { uses, useCount, hiddenCount, mayDismiss } = report;
  const { shown, pager } = usePage(uses, USES_PER_PAGE, "uses");
  const [isOpen, setIsOpen] = useState<boolean>();
  const dismissible = uses.filter((use) => use.dismissible);
  const unlisted = useCount - hiddenCount - uses.length;
  return (
    <details open={isOpen ?? !isNewest} onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary>What still uses it</summary>
      <ul class="uses">
        {shown.map((use) => (
          <li key={use.id}>
            <Named {...nameOf(use, rollouts)} />
            <p class="why">
              <strong>{words(use.code)}.</strong> {use.message}
            </p>
            {use.dismissible && mayDismiss && (
              <button aria-label={`Dismiss ${placeOf(use)}`} onClick={() => onDismiss([use])}>
                Dismiss
              </button>
            )}
          </li>
        ))}
      </ul>
      {pager}
      <footer>
        {hiddenCount > 0 && <p>Your role hides {count(hiddenCount, "use")}.</p>}
        {unlisted > 0 && <p>The list leaves out {count(unlisted, "more use")}.</p>}
        {dismissible.length > 0 && !mayDismiss && (
          <p>An Owner can dismiss {count(dismissible.length, "use")} that fleetsync cannot check.</p>
        )}
        {dismissible.length > 1 && mayDismiss && (
          <button onClick={() => onDismiss(dismissible)}>Dismiss {dismissible.length} uses</button>
        )}
      </footer>
    </details>
  );
}

function nameOf(use: Use, rollouts: ReadonlySet<string>): { name: VNode | string; note: string } {
  const { resourceId, clusterName, namespace, name } = use;
  if (clusterName) return { name: clusterName, note: `${namespace}/${name}` };
  const text = lastName(resourceId);
  return { name: rollouts.has(resourceId) ? <a href={rolloutLink(resourceId)}>{text}</a> : text, note: "Placement" };
}

function placeOf({ namespace, name, clusterName }: Use): string {
  return `${namespace}/${name} on ${clusterName}`;
}

function ConfirmDismissal(props: Dismissal & { send: () => Promise<void>; onClose: () => void }): VNode {
  const { report, uses, send, onClose } = props;
  const [isSending, setIsSending] = useState(false);
  const [error, setError] = useState<string>();
  const [isClosed, setIsClosed] = useState(false);
  function confirm(): void {
    if (isSending) return;
    setIsSending(true);
    send().then(onClose, (thrown: unknown) => {
      setError(messageOf(thrown));
      setIsSending(false);
      setIsClosed(false);
    });
  }
  // A request that has gone cannot be called back. So Escape only hides the dialog, which returns if it fails.
  const close = (): void => (isSending ? setIsClosed(true) : onClose());
  if (isClosed) return <></>;
  // Cancel comes first, so it has the focus and a stray Enter does no harm.
  return (
    <Dialog
      title={`Dismiss ${count(uses.length, "use")} of ${report.name} ${shortVersion(report.version)}?`}
      onClose={close}
    >
      <ul class="dismissed">
        {uses.map((use) => (
          <li key={use.id}>{placeOf(use)}</li>
        ))}
      </ul>
      <p>
        fleetsync cannot check whether this version is still used there. Dismissing says that you know it is not, and is
        recorded under your name. Whatever does still use it will break when you revoke it.
      </p>
      <Alert message={error} />
      <footer>
        <button aria-disabled={isSending} onClick={() => isSending || onClose()}>
          Cancel
        </button>
        <button class="danger" aria-disabled={isSending} onClick={confirm}>
          Dismiss
        </button>
      </footer>
    </Dialog>
  );
}
