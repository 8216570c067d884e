import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { createLoopbackTls, type LoopbackTls } from "../../sandbox/system/tls.ts";

export interface TestbedTls extends LoopbackTls {
  caFile: string;
  certFile: string;
  keyFile: string;
}

export interface Testbed {
  tls: TestbedTls;
  /** A Node process started with this trusts `tls.ca` and stays on loopback, and so do its children. */
  env: NodeJS.ProcessEnv;
  remove(): Promise<void>;
}

/** Settings that would lead a client to the developer's own Azure, clusters or proxy. */
const AMBIENT =
  /^(AZURE_|MSAL_|IDENTITY_|MSI_|IMDS_|NOMAD_|KUBECONFIG$|FLEETSYNC_(?!CACHE_DIR$|SPECS_DIR$|BENCH_|TEST_))|_PROXY$/i;

export function withoutAmbientSettings(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !AMBIENT.test(name)));
}

async function writeTls(directory: string): Promise<TestbedTls> {
  const tls = createLoopbackTls();
  const write = async (part: keyof LoopbackTls) => {
    const file = join(directory, `${part}.pem`);
    await writeFile(file, tls[part]);
    return file;
  };
  return { ...tls, caFile: await write("ca"), certFile: await write("cert"), keyFile: await write("key") };
}

export async function prepareTestbed(): Promise<Testbed> {
  const directory = await createScratchDirectory("fleetsync-testbed");
  const tls = await writeTls(directory.path);
  // Compiled, so that a plain `node` can preload it.
  const guard = join(directory.path, "guard.cjs");
  const source = fileURLToPath(new URL("guard.ts", import.meta.url));
  await build({ entryPoints: [source], outfile: guard, bundle: true, platform: "node" });
  const tlsFile = join(directory.path, "tls.json");
  await writeFile(tlsFile, JSON.stringify(tls));
  const env = {
    ...withoutAmbientSettings(process.env),
    NODE_EXTRA_CA_CERTS: tls.caFile,
    NODE_OPTIONS: `--require ${JSON.stringify(guard)} ${process.env.NODE_OPTIONS ?? ""}`.trim(),
    TESTBED_TLS_FILE: tlsFile,
  };
  return { tls, env, remove: directory.remove };
}

/**
 * For scripts outside vitest, such as benchmarks. Node reads its CAs only at start-up, so the first call runs the
 * script again inside a test bed and exits with its status; there, the call returns. `prepare` runs outside, where
 * it can still install tools.
 */
export async function enterTestbed(prepare?: () => Promise<unknown>): Promise<TestbedTls> {
  if (process.env.TESTBED_TLS_FILE) return JSON.parse(readFileSync(process.env.TESTBED_TLS_FILE, "utf8"));
  await prepare?.();
  const { env, remove } = await prepareTestbed();
  const script = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], { env, stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => script.kill(signal));
  const [status] = await once(script, "exit");
  await remove();
  process.exit(status ?? 1);
}
