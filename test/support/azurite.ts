import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, startProcess, waitUntilReady } from "../../sandbox/system/processes.ts";

export type Azurite = Awaited<ReturnType<typeof startAzurite>>;

const ACCOUNTS = 64;

/** Azurite's table service, in memory and on loopback. With `tls` it also takes bearer tokens, unverified. */
export async function startAzurite({ tls }: { tls?: { certFile: string; keyFile: string } } = {}) {
  const port = await freePort();
  const key = randomBytes(32).toString("base64");
  const accounts = Array.from({ length: ACCOUNTS }, (_, index) => `account${index}`);
  const directory = mkdtempSync(join(tmpdir(), "fleetsync-azurite-"));
  const running = startProcess({
    name: "Azurite",
    command: process.execPath,
    args: [
      createRequire(import.meta.url).resolve("azurite/dist/src/table/main.js"),
      ...["--disableTelemetry", "--inMemoryPersistence", "--tableHost", "127.0.0.1", "--tablePort", String(port)],
      ...(tls ? ["--oauth", "basic", "--cert", tls.certFile, "--key", tls.keyFile] : []),
      "--silent",
    ],
    env: { ...process.env, AZURITE_ACCOUNTS: accounts.map((account) => `${account}:${key}`).join(";") },
    cwd: directory,
  });
  await waitUntilReady(running, () => /successfully (started|listens)/.test(running.logTail()));

  const protocol = tls ? "https" : "http";
  /** An account that nothing has used yet, and so an empty store without the cost of another server. */
  function newAccount() {
    const account = accounts.shift();
    if (!account) throw new Error(`All ${ACCOUNTS} of this Azurite's accounts are taken.`);
    const endpoint = `${protocol}://127.0.0.1:${port}/${account}`;
    const connectionString = `DefaultEndpointsProtocol=${protocol};AccountName=${account};AccountKey=${key};TableEndpoint=${endpoint}`;
    return { endpoint, connectionString };
  }
  return {
    ...newAccount(),
    newAccount,
    async stop() {
      await running.stop("SIGKILL");
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
