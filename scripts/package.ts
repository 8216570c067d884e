// Zips the built Functions app: package.ts [BUILD_DIRECTORY [ZIP_FILE]].
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { zipSync } from "fflate";

const [built = "dist", zipFile = "fleetsync-functions.zip"] = process.argv.slice(2);
const app = join(built, "functions-app");

/** A Unix file that everyone may read, since the host runs as another user than the one who unpacks it. */
const READABLE_FILE = { os: 3, attrs: (0o100644 << 16) >>> 0 };

const files = Object.fromEntries(readdirSync(app).map((name) => [name, readFileSync(join(app, name))]));
// With a fixed time, the same sources give the same bytes.
writeFileSync(zipFile, zipSync(files, { ...READABLE_FILE, mtime: new Date(2000, 0, 1) }));
console.log(zipFile);
