import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";

/** A stand-in for the Azure CLI, whose vault is a file. It refuses the first REFUSALS listings. */
const AZ = `#!/bin/sh
cd "$(dirname "$0")"
if [ "$3" = list ]; then
  echo >> listings
  [ "$(wc -l < listings)" -gt "$REFUSALS" ] || exit 1
  echo "$SECRET_NAME-other"
  [ ! -f key ] || echo "$SECRET_NAME"
else
  while [ "$1" != --file ]; do shift; done
  cp "$2" key
fi`;

async function newVault() {
  const { path, remove } = await createScratchDirectory("fleetsync-sealing");
  onTestFinished(remove);
  writeFileSync(join(path, "az"), AZ, { mode: 0o755 });
  writeFileSync(join(path, "sleep"), "#!/bin/sh\n", { mode: 0o755 });
  function deploy(refusals = 0) {
    const env = {
      PATH: path + delimiter + process.env.PATH,
      VAULT_NAME: "v",
      SECRET_NAME: "key",
      REFUSALS: `${refusals}`,
    };
    return spawnSync("bash", ["infra/modules/make-sealing-key.sh"], { env, encoding: "utf8" });
  }
  return { deploy, key: () => (existsSync(join(path, "key")) ? readFileSync(join(path, "key"), "utf8") : undefined) };
}

test("the key is random, never printed, and kept by a redeployment", async () => {
  const [vault, namesake] = [await newVault(), await newVault()];
  const { stdout, stderr } = vault.deploy();
  const key = vault.key();
  expect(key).toMatch(/^[A-Za-z0-9+/]{64}$/);
  expect(stdout + stderr).not.toContain(key);
  expect(vault.deploy().status).toBe(0);
  expect(vault.key()).toBe(key);
  expect(namesake.deploy().status).toBe(0);
  expect(namesake.key()).not.toBe(key);
});

test("a vault that refuses is waited for, and is never taken to be empty", async () => {
  const [slow, closed] = [await newVault(), await newVault()];
  expect(slow.deploy(3).status).toBe(0);
  expect(slow.key()).toBeDefined();
  expect(closed.deploy(1000).status).toBe(1);
  expect(closed.key()).toBeUndefined();
});
