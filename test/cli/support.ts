import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { kubeconfigFor, type Cluster } from "../../sandbox/kubernetes.ts";
import { shellQuote } from "../../sandbox/system/shell.ts";
import { ensureTools } from "../../sandbox/tools/index.ts";
import type { World } from "../support/world.ts";

export const yaml = (...documents: unknown[]) => documents.map((document) => stringify(document)).join("---\n");

export const utf16 = (text: string) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");

/** A user's shell for the running test: a folder, a scope of its own, and `fleetsync` on the PATH. */
export async function openShell(world?: World) {
  const { path: home, remove } = await createScratchDirectory("fleetsync-shell");
  onTestFinished(remove);
  const scope = `/subscriptions/${randomUUID()}/resourceGroups/main`;
  const env: NodeJS.ProcessEnv = {
    ...process.env,
    NO_COLOR: undefined,
    HOME: home,
    PATH: `${home}/.bin:${process.env.PATH}`,
    FLEETSYNC_URL: world?.api.url,
    FLEETSYNC_TOKEN: world?.api.token,
    FLEETSYNC_SCOPE: scope,
  };

  function write(name: string, content: string | Buffer) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), content, { mode: 0o700 });
    return join(home, name);
  }
  const install = (name: string, script: string) => write(`.bin/${name}`, `#!/bin/sh\n${script}\n`);
  install("fleetsync", `exec ${shellQuote(process.execPath)} ${shellQuote(inject("built").bin)} "$@"`);

  async function run(script: string, more: NodeJS.ProcessEnv = {}) {
    const options = { cwd: home, env: { ...env, ...more } };
    const child = spawn("bash", ["-eo", "pipefail", "-c", script], { ...options, stdio: ["ignore", "pipe", "pipe"] });
    let [stdout, stderr] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
    const [status] = await once(child, "close");
    expect(stderr, "a stack trace").not.toMatch(/\n\s+at /);
    return { status, stdout, stderr };
  }

  /** Gives the output of a script that must end with this status. */
  async function ok(script: string, status = 0) {
    const result = await run(script);
    expect(result.status, `${script}\n${result.stdout}${result.stderr}`).toBe(status);
    return result.stdout;
  }

  /** Gives what a script that must fail says. */
  async function fails(script: string, more?: NodeJS.ProcessEnv) {
    const { status, stderr } = await run(script, more);
    expect(status, `${script}\n${stderr}`).toBe(1);
    return stderr;
  }

  /** Administrators' contexts under these names, and kubectl. */
  async function useContexts(clusters: Record<string, Cluster>) {
    const files = Object.entries(clusters).map(([name, cluster]) =>
      write(`.kube/${name}`, kubeconfigFor({ ...cluster, name }, cluster.adminToken)),
    );
    env.KUBECONFIG = files.join(":");
    install("kubectl", `exec ${shellQuote((await ensureTools(["kubectl"])).kubectl)} "$@"`);
  }

  return { home, scope, env, write, install, run, ok, fails, useContexts };
}

/** The `sh` blocks of a page. */
export const commandsIn = (page: string) => [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block);
