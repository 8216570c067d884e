// Installs every server and program that the tests and benchmarks run, and says where each one is.
import { catalog } from "../sandbox/tools/catalog.ts";
import { ensureTools } from "../sandbox/tools/index.ts";

const names = catalog.map(({ name }) => name);
const paths = await ensureTools(names, { onProgress: console.error });
for (const name of names) console.log(`${name}: ${paths[name]}`);
