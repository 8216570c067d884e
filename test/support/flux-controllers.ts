// Flux's real controllers as plain processes, and a Git server for them. Every listener is on 127.0.0.1.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { createGunzip } from "node:zlib";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { kubeconfigFor, type Cluster } from "../../sandbox/kubernetes.ts";
import { freePort, startProcess, waitUntilReady } from "../../sandbox/system/processes.ts";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";

/** They reconcile the whole cluster, so it must be one whose every source is on loopback. */
export async function startFluxControllers(cluster: Cluster, folder: string) {
  const directory = await createScratchDirectory("fleetsync-controllers");
  const kubeconfig = join(directory.path, "kubeconfig");
  writeFileSync(kubeconfig, kubeconfigFor(cluster, cluster.adminToken), { mode: 0o600 });
  const address = async () => `127.0.0.1:${await freePort()}`;

  async function start(name: string, args: string[]) {
    const health = await address();
    const running = startProcess({
      name,
      command: join(folder, name),
      args: [
        `--health-addr=${health}`,
        `--metrics-addr=${await address()}`,
        "--min-retry-delay=200ms",
        "--max-retry-delay=2s",
        ...args,
      ],
      env: { KUBECONFIG: kubeconfig, HOME: directory.path, TMPDIR: directory.path },
    });
    await waitUntilReady(running, async () => (await fetch(`http://${health}/readyz`)).ok);
    return running;
  }

  const storage = await address();
  const artifacts = join(directory.path, "artifacts");
  mkdirSync(artifacts);
  const controllers = await Promise.all([
    start("source-controller", [
      `--storage-path=${artifacts}`,
      `--storage-addr=${storage}`,
      `--storage-adv-addr=${storage}`,
    ]),
    start("kustomize-controller", ["--requeue-dependency=1s", "--no-remote-bases"]),
  ]);
  return { stop: () => Promise.all(controllers.map((each) => each.stop("SIGKILL"))).then(directory.remove) };
}

/** One repository over Git's HTTP protocol, behind a user name and password. */
export async function startGitServer(user: string, password: string) {
  const directory = await createScratchDirectory("fleetsync-git");
  const options = { cwd: directory.path, env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" } };
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.test", ...args], options)
      .toString()
      .trim();
  git("init", "--initial-branch=main");

  const server = createServer((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`${user}:${password}`)}`)
      return void response.writeHead(401).end();
    const listing = request.method === "GET";
    response.writeHead(200, {
      "content-type": `application/x-git-upload-pack-${listing ? "advertisement" : "result"}`,
    });
    if (listing) response.write("001e# service=git-upload-pack\n0000");
    const child = spawn(
      "git",
      ["upload-pack", "--stateless-rpc", ...(listing ? ["--advertise-refs"] : []), "."],
      options,
    );
    const body = request.headers["content-encoding"] === "gzip" ? request.pipe(createGunzip()) : request;
    body.pipe(child.stdin).on("error", () => undefined);
    child.stdout.pipe(response);
  });
  const listening = await listenOnLoopback(server, "http");
  return {
    url: `${listening.url}/shop.git`,
    /** Gives the commit's id. */
    commit(files: Record<string, string>) {
      for (const [name, text] of Object.entries(files)) {
        mkdirSync(dirname(join(directory.path, name)), { recursive: true });
        writeFileSync(join(directory.path, name), text);
      }
      git("add", "--all");
      git("commit", "--message=change");
      return git("rev-parse", "HEAD");
    },
    stop: () => listening.stop().then(directory.remove),
  };
}
