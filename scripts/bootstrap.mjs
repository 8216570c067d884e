// Installs and builds whatever is missing or stale. It runs before there is a node_modules, so it uses Node alone.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

const SOURCES = [
  "cli",
  "functions",
  "sandbox",
  "scripts",
  "shared",
  "web",
  "host.json",
  "package.json",
  "tsconfig.json",
];

// Each stamp is written last and lies inside what it describes, so an interrupted step is done again.
const INSTALL_STAMP = "node_modules/.fleetsync-installed";
const BUILD_STAMP = "dist/.built";

// As the `prepare` script, we inherit the options of commands such as `npm install --global` and `npm pack --dry-run`.
const HERE_AND_FOR_REAL = ["--global=false", "--prefix=.", "--dry-run=false"];

const hashOf = (text) => createHash("sha256").update(text).digest("hex");

function npm(...args) {
  process.stderr.write(`fleetsync: running npm ${args.join(" ")}\n`);
  const { status, error } = spawnSync("npm", [...args, ...HERE_AND_FOR_REAL], {
    // All to standard error, since `npm pack` gives its result on standard output.
    stdio: ["inherit", 2, 2],
    env: { ...process.env, FLEETSYNC_BOOTSTRAPPING: "1" },
    shell: process.platform === "win32",
  });
  if (status === 0) return;
  process.stderr.write(`fleetsync: npm ${args.join(" ")} failed${error ? ` (${error.message})` : ""}.\n`);
  process.exit(status ?? 1);
}

function runUnlessStamped(stamp, fingerprint, step) {
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === fingerprint) return;
  rmSync(stamp, { force: true });
  step();
  mkdirSync(dirname(stamp), { recursive: true });
  writeFileSync(stamp, fingerprint);
}

/** Every file under a path with its time, so that an edit, a removal and a checkout all show. */
function listFiles(path) {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return [];
  if (!stats.isDirectory()) return [`${path} ${stats.size} ${stats.mtimeMs}`];
  return readdirSync(path).flatMap((name) => listFiles(join(path, name)));
}

/** Whether a person's own `npm ci` or `npm install` left just what the lock file asks for. npm records it when done. */
function installMatches(lockText) {
  const record = "node_modules/.package-lock.json";
  if (!existsSync(record)) return false;
  const installed = JSON.parse(readFileSync(record, "utf8")).packages;
  const wanted = JSON.parse(lockText).packages;
  return Object.keys({ ...wanted, ...installed }).every((path) => {
    if (path === "") return true;
    // Optional packages are left out on platforms that they are not for.
    if (!installed[path]) return wanted[path].optional === true;
    return installed[path].version === wanted[path]?.version && installed[path].integrity === wanted[path]?.integrity;
  });
}

// Our own `npm ci` runs `prepare`, which is this script.
if (process.env.FLEETSYNC_BOOTSTRAPPING) process.exit(0);

process.chdir(join(dirname(fileURLToPath(import.meta.url)), ".."));

const lockText = readFileSync("package-lock.json", "utf8");
runUnlessStamped(INSTALL_STAMP, hashOf(lockText), () => {
  // The build needs the development packages, even where NODE_ENV is production.
  if (!installMatches(lockText)) npm("ci", "--include=dev", "--no-audit", "--no-fund");
});
runUnlessStamped(BUILD_STAMP, hashOf(lockText + SOURCES.flatMap(listFiles).join("\n")), () => npm("run", "build"));
