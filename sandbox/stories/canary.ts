// The canary of the rollout story: a Nomad cluster, and a job there whose health depends on its password.
import { OWN_API_VERSION } from "../../shared/framework/define.ts";
import { until } from "../api.ts";
import { SCOPE, type Environment } from "../environment.ts";
import { createNomadToken, nomadCall, nomadRequest } from "../clients/nomad.ts";
import type { Nomad } from "../nomad.ts";
import { location, NAMESPACE } from "./shop.ts";

export const CANARY = "edge";
export const JOB = "api";
/** A job may read the Variable at this path without a policy. */
export const VARIABLE = `nomad/jobs/${JOB}`;
export const LEAST_PASSWORD_LENGTH = 12;

const TASK = "server";
const IN_NAMESPACE = `namespace=${NAMESPACE}`;
const SECOND_NS = 1e9;
const POLL_MS = 100;

const POLICY = `
namespace "${NAMESPACE}" {
  capabilities = ["list-jobs", "parse-job", "read-job", "submit-job"]
  variables {
    path "*" {
      capabilities = ["list", "read", "write", "destroy"]
    }
  }
}`;

/** `$1` is the password's file. */
const SCRIPT = [
  `[ $(wc -c < "$1") -ge ${LEAST_PASSWORD_LENGTH} ] || { echo "password refused: too short"; exit 1; }`,
  'echo "password accepted"',
  "while sleep 3600; do :; done",
].join("; ");

const task = {
  Name: TASK,
  Driver: "raw_exec",
  Config: { command: "/bin/sh", args: ["-c", SCRIPT, JOB, "${NOMAD_SECRETS_DIR}/password"] },
  Resources: { CPU: 10, MemoryMB: 16 },
  KillSignal: "SIGTERM",
  Templates: [
    {
      EmbeddedTmpl: `{{ with nomadVar "${VARIABLE}" }}{{ .password }}{{ end }}`,
      DestPath: "secrets/password",
      // fleetsync restarts the job, which makes a deployment that it can judge.
      ChangeMode: "noop",
      Wait: { Min: SECOND_NS / 10, Max: SECOND_NS },
    },
  ],
};

const Job = {
  ID: JOB,
  Namespace: NAMESPACE,
  Type: "service",
  Update: { MaxParallel: 1, MinHealthyTime: 3 * SECOND_NS },
  // With no second attempt, a crash is a failure at once.
  TaskGroups: [{ Name: JOB, RestartPolicy: { Attempts: 0, Mode: "fail" }, Tasks: [task] }],
};

/** Registers the cluster with a token that is confined to one namespace. Gives its id. */
export async function registerCanary({ api, nomad, vault }: Environment): Promise<string> {
  await nomadCall(nomad, "POST", `/v1/namespace/${NAMESPACE}`, { Name: NAMESPACE });
  const token = await createNomadToken(nomad, "fleetsync", POLICY);
  const allowedVaults = [{ name: vault.name, namespaces: [NAMESPACE] }];
  return api.put({
    id: `${SCOPE}/providers/FleetSync.Nomad/clusters/${CANARY}`,
    apiVersion: OWN_API_VERSION,
    body: { location, properties: { address: nomad.url, token, allowedVaults } },
  });
}

/** Runs the job as its team would, without fleetsync, and waits until it is healthy. */
export async function runJob(nomad: Nomad): Promise<void> {
  await nomadCall(nomad, "POST", `/v1/jobs?${IN_NAMESPACE}`, { Job });
  const path = `/v1/job/${JOB}/deployment?${IN_NAMESPACE}`;
  const isDeployed = async (): Promise<boolean> =>
    (await nomadCall<{ Status?: string } | null>(nomad, "GET", path))?.Status === "successful";
  await until(`the job '${JOB}' to be healthy`, isDeployed, POLL_MS);
}

/** Waits for the line that the task prints after this many restarts of the job. */
export async function jobSays(nomad: Nomad, restarts: number): Promise<string> {
  type Allocation = { ID: string; JobVersion: number };
  let line = "";
  async function hasSpoken(): Promise<boolean> {
    const allocations = await nomadCall<Allocation[]>(nomad, "GET", `/v1/job/${JOB}/allocations?${IN_NAMESPACE}`);
    const allocation = allocations.find(({ JobVersion }) => JobVersion === restarts);
    if (!allocation) return false;
    const log = `/v1/client/fs/cat/${allocation.ID}?${IN_NAMESPACE}&path=alloc/logs/${TASK}.stdout.0`;
    // Until the file exists, Nomad's complaint comes in its place, even with a 200.
    line = /^password .*/.exec(String((await nomadRequest(nomad, "GET", log)).body))?.[0] ?? "";
    return line !== "";
  }
  await until(`the job '${JOB}' to be restarted`, hasSpoken, POLL_MS);
  return line;
}
