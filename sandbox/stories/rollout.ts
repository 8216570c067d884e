import { isDeepStrictEqual } from "node:util";
import type { ErrorBody } from "../../shared/common/errors.ts";
import { OWN_API_VERSION } from "../../shared/framework/define.ts";
import type { VersionReport } from "../../shared/resources/versions/schema.ts";
import { storyFailed, until, type Address } from "../api.ts";
import { SCOPE, type Environment } from "../environment.ts";
import { readSecret } from "../clients/kubernetes.ts";
import { readVariable } from "../clients/nomad.ts";
import { CANARY, JOB, jobSays, LEAST_PASSWORD_LENGTH, registerCanary, runJob, VARIABLE } from "./canary.ts";
import { clusterId, location, NAMESPACE, newPassword, rotateCommand } from "./shop.ts";
import type { Story, Suggestion } from "./story.ts";

/** Of the placement, and so of its Secrets. */
const NAME = "api";
const VAULT_SECRET = "api-password";
const FLEET = `${SCOPE}/providers/Microsoft.ContainerService/fleets/shop`;
const FLEET_VERSION = "2025-03-01";
const STRATEGY = `${FLEET}/updateStrategies/rings`;
const PLACEMENT: Address = {
  id: `${SCOPE}/providers/FleetSync.Rollouts/placements/${NAME}`,
  apiVersion: OWN_API_VERSION,
};
const POLL_MS = 100;

type Stage = "canary" | "prod";
/** Says what a stage has just done. */
type Tell = (stage: Stage, news: string) => void;

interface Status {
  revision?: number;
  state: string;
  error?: ErrorBody;
}

/** A good password passes the canary and a gate. A bad one is rolled back. It uses the clusters of the rotation story. */
export const rollout: Story = async (environment, say) => {
  const { vault } = environment;
  say(`\nPlacing the vault secret ${vault.name}/${VAULT_SECRET} on a fleet, in two stages`);
  say(`  canary  ${CANARY}: Nomad, where a real job exits unless its password has ${LEAST_PASSWORD_LENGTH} characters`);
  say(`  prod    ${production(environment)}: Kubernetes, behind an approval`);
  const { version: oldVersion } = vault.setSecret(VAULT_SECRET, newPassword());
  await placeFirstRevision(environment);
  say("  Revision 1 is everywhere, and the job is healthy");

  function rotate(headline: string, password: string): Tell {
    say(`\n${headline}`);
    const startMs = performance.now();
    vault.setSecret(VAULT_SECRET, password);
    const seconds = (): string => ((performance.now() - startMs) / 1000).toFixed(1);
    return (stage, news) => say(`${seconds().padStart(6)} s  ${stage.padEnd(6)}  ${news}`);
  }

  const good = newPassword();
  await followGoodPassword(environment, { password: good, oldVersion }, () =>
    rotate("A good password goes into the vault: revision 2", good),
  );
  const cutShort = newPassword().slice(0, LEAST_PASSWORD_LENGTH / 2);
  await followBadPassword(environment, good, () =>
    rotate("A bad password, cut short when it was pasted: revision 3", cutShort),
  );

  say("\nThe last step of a rotation is to revoke the old password. Is that safe?");
  say(`  fleetsync where ${vault.name}/${VAULT_SECRET} --gone ${oldVersion.slice(0, 8)}`);
  await mustBe(environment, oldVersion, "Retired");
  say("  Yes: revision 1's password is safe to revoke. No cluster holds it, and the job has restarted since");
  return suggestions;
};

async function mustBe({ api, vault }: Environment, version: string, state: VersionReport["state"]): Promise<void> {
  const report = await api.versionReport({ vault: vault.name, object: VAULT_SECRET, version });
  if (report?.state !== state) throw storyFailed(`The old password is not ${state}: ${JSON.stringify(report?.uses)}`);
}

async function followGoodPassword(
  environment: Environment,
  { password, oldVersion }: { password: string; oldVersion: string },
  rotate: () => Tell,
): Promise<void> {
  const before = await resourceVersions(environment);
  const tell = rotate();
  tell("canary", `restarts its job, which says "${await jobSays(environment.nomad, 1)}"`);
  await reaches(environment, 2, "AwaitingApproval", ["Failed", "RolledBack"]);
  tell("canary", "is healthy");
  await mustBeUntouched(environment, before, "before the approval");
  await mustBe(environment, oldVersion, "InUse");
  tell("prod", "waits for approval, still on revision 1, whose password must not be revoked yet");
  tell("prod", `is approved, as by: fleetsync rollout approve ${NAME}`);
  await approve(environment, 2);
  await mustAllHold(environment, password);
  tell("prod", `has revision 2 on ${production(environment)}`);
}

async function followBadPassword(environment: Environment, lastGood: string, rotate: () => Tell): Promise<void> {
  const before = await resourceVersions(environment);
  const tell = rotate();
  tell("canary", `restarts its job, which says "${await jobSays(environment.nomad, 2)}"`);
  const { error } = await statusWhen(environment, "the canary to fail", 3, (status) => !!status.error, [
    "AwaitingApproval",
  ]);
  tell("canary", `fails with ${error?.code}`);
  for (const sentence of error?.message.split(/(?<=\.) /) ?? []) tell("canary", `  ${sentence}`);
  tell("canary", `is put back on revision 2, and its job says "${await jobSays(environment.nomad, 3)}"`);
  await reaches(environment, 3, "RolledBack", ["AwaitingApproval", "Completed"]);
  tell("canary", "is healthy again, and nobody had to step in");
  await mustBeUntouched(environment, before, "during the bad revision");
  await mustAllHold(environment, lastGood);
  tell("prod", `never saw it: its Secrets still have the resourceVersions ${before.join(", ")}`);
}

const production = ({ clusters }: Environment): string => clusters.map(({ name }) => name).join(", ");

async function addFleet(environment: Environment): Promise<void> {
  const { api, clusters } = environment;
  const put = (id: string, body: object): Promise<string> => api.put({ id, apiVersion: FLEET_VERSION, body });
  const join = (name: string, properties: object): Promise<string> => put(`${FLEET}/members/${name}`, { properties });
  const [canaryId] = await Promise.all([registerCanary(environment), put(FLEET, { location })]);
  const stages = ["canary", "prod"].map((name) => ({ name, groups: [{ name }] }));
  await Promise.all([
    put(STRATEGY, { properties: { strategy: { stages } } }),
    join(CANARY, { clusterResourceId: canaryId, group: "canary", labels: { platform: "nomad" } }),
    ...clusters.map((cluster) => join(cluster.name, { clusterResourceId: clusterId(cluster), group: "prod" })),
  ]);
}

async function placeFirstRevision(environment: Environment): Promise<void> {
  const { api, nomad, vault } = environment;
  await addFleet(environment);
  const onNomad = { targetName: VARIABLE, secret: { restart: [{ kind: "Job", name: JOB }] } };
  const properties = {
    fleetId: FLEET,
    updateStrategyId: STRATEGY,
    approvalBefore: ["prod"],
    namespaces: [NAMESPACE],
    secret: { vault: vault.name, data: { password: VAULT_SECRET } },
    overrides: [{ selector: { platform: "nomad" }, patch: onNomad }],
  };
  await api.put({ ...PLACEMENT, body: { location, properties } });
  await reaches(environment, 1, "AwaitingApproval", ["Failed"]);
  await Promise.all([runJob(nomad), approve(environment, 1)]);
}

async function approve(environment: Environment, revision: number): Promise<void> {
  await environment.api.post(PLACEMENT, "approve", { stage: "prod", revision });
  await reaches(environment, revision, "Completed", ["Failed", "RolledBack"]);
}

function reaches(environment: Environment, revision: number, state: string, wrong: string[]): Promise<Status> {
  return statusWhen(
    environment,
    `revision ${revision} to be ${state}`,
    revision,
    (status) => status.state === state,
    wrong,
  );
}

/** Gives up at once if the revision comes to one of the `wrong` states. */
async function statusWhen(
  { api }: Environment,
  what: string,
  revision: number,
  isAwaited: (status: Status) => boolean,
  wrong: string[],
): Promise<Status> {
  let status: Status = { state: "NotStarted" };
  async function hasCome(): Promise<boolean> {
    ({ status } = (await api.get<{ properties: { status: Status } }>(PLACEMENT)).properties);
    if (status.revision !== revision) return false;
    if (!wrong.includes(status.state)) return isAwaited(status);
    throw storyFailed(`While waiting for ${what}, the rollout became ${status.state}. ${status.error?.message ?? ""}`);
  }
  await until(what, hasCome, POLL_MS);
  return status;
}

/** From the API servers themselves. Any write changes one, even a write that was undone. */
function resourceVersions({ clusters }: Environment): Promise<(string | undefined)[]> {
  return Promise.all(
    clusters.map(async (cluster) => (await readSecret(cluster, NAMESPACE, NAME))?.metadata.resourceVersion),
  );
}

async function mustBeUntouched(environment: Environment, before: (string | undefined)[], when: string): Promise<void> {
  const after = await resourceVersions(environment);
  if (isDeepStrictEqual(after, before)) return;
  throw storyFailed(
    `Production was written ${when}: its resourceVersions went from ${before.join(", ")} to ${after.join(", ")}.`,
  );
}

async function mustAllHold({ clusters, nomad }: Environment, password: string): Promise<void> {
  const held = new Map([[CANARY, (await readVariable(nomad, NAMESPACE, VARIABLE))?.Items.password]]);
  for (const cluster of clusters)
    held.set(cluster.name, (await readSecret(cluster, NAMESPACE, NAME))?.data.password?.toString());
  for (const [name, value] of held) {
    if (value !== password) throw storyFailed(`The cluster '${name}' does not hold the good password.`);
  }
}

const suggestions: Suggestion[] = [
  {
    title: `Roll out a new password. One of under ${LEAST_PASSWORD_LENGTH} characters crashes the canary, and is rolled back`,
    commands: rotateCommand(VAULT_SECRET, "long-enough-to-pass"),
  },
  { title: "Watch the rollout, here or on the dashboard", commands: [`fleetsync rollout watch ${NAME}`] },
  { title: "Approve it for production", commands: [`fleetsync rollout approve ${NAME} --wait`] },
  { title: "See which passwords are safe to revoke", commands: [`fleetsync where team-kv/${VAULT_SECRET} --versions`] },
  { title: "See the canary's job", commands: [`nomad job status -namespace ${NAMESPACE} ${JOB}`] },
];
