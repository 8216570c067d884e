import { randomBytes } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createScratchDirectory } from "./system/cleanup.ts";
import { kubeRequest, type Cluster } from "./clients/kubernetes.ts";
import { freePort, startProcess, waitUntilReady, type ProcessSpec, type RunningProcess } from "./system/processes.ts";
import { createAuthority, createLoopbackTls, createRsaKey } from "./system/tls.ts";
import { ensureTools, type ToolOptions } from "./tools/index.ts";

export * from "./clients/kubernetes.ts";

export interface Kubernetes {
  /** In the order of the names given. */
  clusters: Cluster[];
  stop(): Promise<void>;
}

interface Launch {
  tools: Record<"etcd" | "kube-apiserver", string>;
  directory: string;
  run(spec: ProcessSpec): RunningProcess;
}

const toArgs = (flags: Record<string, string>): string[] =>
  Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);

/** Returns its client URL. */
async function startEtcd(launch: Launch): Promise<string> {
  const url = `http://127.0.0.1:${await freePort()}`;
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const etcd = launch.run({
    name: "etcd",
    command: launch.tools.etcd,
    args: toArgs({
      name: "sandbox",
      "data-dir": join(launch.directory, "etcd"),
      "listen-client-urls": url,
      "advertise-client-urls": url,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `sandbox=${peerUrl}`,
    }),
    // As variables, because a newer etcd passes over one that it has dropped, and would refuse the flag.
    env: {
      PATH: process.env.PATH,
      // Without it, a list that asks for a recent resourceVersion can time out.
      ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: "1s",
      // The data is thrown away, so no write need wait for the disk.
      ETCD_UNSAFE_NO_FSYNC: "true",
      ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }),
    },
  });
  await waitUntilReady(etcd, async () => (await fetch(`${url}/health`)).ok);
  return url;
}

/** Saves each text in a file, and returns the flags with those files as their values. */
async function writeFlagFiles(directory: string, texts: Record<string, string>): Promise<Record<string, string>> {
  await mkdir(directory);
  for (const [flag, text] of Object.entries(texts)) await writeFile(join(directory, flag), text, { mode: 0o600 });
  return Object.fromEntries(Object.keys(texts).map((flag) => [flag, join(directory, flag)]));
}

async function startApiServer(launch: Launch, etcdUrl: string, name: string): Promise<Cluster> {
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const authority = createAuthority();
  const tls = createLoopbackTls(authority);
  const signingKey = createRsaKey();
  const adminToken = randomBytes(24).toString("hex");
  const files = await writeFlagFiles(join(launch.directory, `apiserver-${port}`), {
    "tls-cert-file": tls.cert,
    "tls-private-key-file": tls.key,
    "client-ca-file": authority.cert,
    "token-auth-file": `${adminToken},admin,admin,system:masters\n`,
    "service-account-key-file": signingKey,
    "service-account-signing-key-file": signingKey,
  });
  const server = launch.run({
    name: `kube-apiserver '${name}'`,
    command: launch.tools["kube-apiserver"],
    args: toArgs({
      ...files,
      "etcd-servers": etcdUrl,
      // Servers with different prefixes on one etcd are separate clusters.
      "etcd-prefix": `/${name}`,
      "secure-port": String(port),
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "service-cluster-ip-range": "10.0.0.0/24",
      "authorization-mode": "RBAC",
      "service-account-issuer": url,
      "service-account-jwks-uri": `${url}/openid/v1/jwks`,
      // On etcd 3.4, a watch with no resourceVersion otherwise gets only an error.
      "feature-gates": "WatchList=false",
    }),
  });
  const cluster = { name, url, ca: tls.ca, adminToken, issuer: url, clientAuthority: authority };
  const answers = async (path: string): Promise<boolean> => (await kubeRequest(cluster, "GET", path)).status === 200;
  await waitUntilReady(server, async () => (await answers("/readyz")) && answers("/api/v1/namespaces/default"));
  return cluster;
}

/** Real API servers, one per name, on one etcd. No controller or kubelet runs, so objects are only stored. */
export async function startKubernetes(names: readonly string[], options: ToolOptions = {}): Promise<Kubernetes> {
  const tools = await ensureTools(["etcd", "kube-apiserver"], options);
  const directory = await createScratchDirectory("fleetsync-kubernetes");
  const processes: RunningProcess[] = [];
  let stopped = false;

  function run(spec: ProcessSpec): RunningProcess {
    const running = startProcess(spec);
    processes.push(running);
    // One server can fail while another is still being prepared.
    if (stopped) void running.stop("SIGKILL");
    return running;
  }

  async function stop(): Promise<void> {
    stopped = true;
    // The data is thrown away, and a graceful API server waits up to a minute for open watches.
    await Promise.all(processes.map((running) => running.stop("SIGKILL")));
    await directory.remove();
  }

  try {
    const launch = { tools, directory: directory.path, run };
    const etcdUrl = await startEtcd(launch);
    return { clusters: await Promise.all(names.map((name) => startApiServer(launch, etcdUrl, name))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
