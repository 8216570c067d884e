// Keeps a cluster's connectivity as fresh as what its deliveries have met, and publishes its changes.
import type { ErrorBody } from "../common/errors.ts";
import type { DomainEvent, Outcome, Resource } from "../engine/index.ts";
import { placeOf, type ResourcePass } from "../framework/define.ts";

type Reconcile<R, State> = (resource: R, pass: ResourcePass<State>) => Promise<Outcome<State>>;

interface Connectivity {
  connectivityStatus: string;
  lastConnectivityTime?: string;
  /** Where the registration's own pass ends well although the cluster cannot be used. */
  deliveryError?: ErrorBody;
}

/** The errors of a delivery that a probe of its cluster would meet too. */
const NO_WAY_IN: readonly ErrorBody["code"][] = [
  "AddressRefused",
  "ClusterAuthenticationFailed",
  "ClusterRedirected",
  "ClusterTlsFailed",
  "ClusterUnreachable",
];

function probeTopic(resource: Resource<unknown>): string {
  return `probe:${placeOf(resource).lane}`;
}

function hasNoWayIn(error: Pick<ErrorBody, "code"> | undefined): boolean {
  return !!error && NO_WAY_IN.includes(error.code);
}

/**
 * For a delivery's reconciler. A cluster is otherwise probed only by the sweep, so one that is cut off in a rotation would
 * be called `Connected` for minutes, and one that has come back `Offline`.
 */
export function promptingProbes<R extends Resource<unknown, State>, State>(
  reconcile: Reconcile<R, State>,
): Reconcile<R, State> {
  return async (resource, pass) => {
    const outcome = await reconcile(resource, pass);
    const isCutOff = outcome.kind === "failed" && hasNoWayIn(outcome.error);
    if (isCutOff === hasNoWayIn(resource.problem)) return outcome;
    return { ...outcome, hints: [...(outcome.hints ?? []), probeTopic(resource)] };
  };
}

/** For a registration's reconciler, which probes its cluster. */
export function announcingConnectivity<R extends Resource<unknown, State>, State extends Connectivity>(
  probe: Reconcile<R, State>,
): Reconcile<R, State> {
  return async (registration, pass) => {
    await pass.watch([probeTopic(registration)]);
    const outcome = await probe(registration, pass);
    const error = outcome.kind === "failed" ? outcome.error.toBody() : outcome.state?.deliveryError;
    const events = changeOfConnectivity(registration.state, outcome.state, error);
    return { ...outcome, events: [...(outcome.events ?? []), ...events] };
  };
}

/** A cluster that has never answered is neither lost nor recovered: its registration's own operation tells of that. */
function changeOfConnectivity(
  before: Connectivity | undefined,
  after: Connectivity | undefined,
  error: ErrorBody | undefined,
): DomainEvent[] {
  if (!before?.lastConnectivityTime || !after || after.connectivityStatus === "Connecting") return [];
  const { lastConnectivityTime } = before;
  const isConnected = after.connectivityStatus === "Connected";
  if (isConnected === (before.connectivityStatus === "Connected")) return [];
  return [
    isConnected
      ? { type: "FleetSync.Cluster.Recovered", data: { lastConnectivityTime } }
      : { type: "FleetSync.Cluster.Unreachable", data: { lastConnectivityTime, error } },
  ];
}
