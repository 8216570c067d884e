// The example type of CONTRIBUTING.md, taken from that page as it stands.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import ts from "typescript";
import { expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { connectedClusters } from "../../shared/resources/clusters/connected-clusters.ts";
import { openBareEngine } from "../support/bare-engine.ts";

const page = readFileSync("CONTRIBUTING.md", "utf8");
const [, place, example] = /^## Adding a resource type$.*?`(shared\/\S+\.ts)`.*?^```ts\n(.*?)^```/ms.exec(page)!;
const folder = resolve(dirname(place));

/** The compiler's complaints about each text, were it a file in the example's folder. */
function compile(...texts: string[]): string[][] {
  const { config } = ts.readConfigFile("tsconfig.json", ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, resolve("."));
  const files = new Map(texts.map((text, index) => [join(folder, `example-${index}.ts`), text]));
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => files.get(file) ?? ts.sys.readFile(file);
  const program = ts.createProgram([...files.keys()], options, host);
  return [...files.keys()].map((name) => {
    const file = program.getSourceFile(name)!;
    const found = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    return found.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"));
  });
}

async function load() {
  // Inside the checkout, where its packages are found.
  mkdirSync(".build", { recursive: true });
  const { path, remove } = await createScratchDirectory("example", resolve(".build"));
  onTestFinished(remove);
  const moved = example.replace(/(?<=from )"(\.[^"]+)"/g, (_, target) => JSON.stringify(join(folder, target)));
  writeFileSync(join(path, "probes.ts"), moved);
  return (await import(join(path, "probes.ts"))).probes;
}

test("it compiles against the source, and does not with a misspelt field path", () => {
  const misspelt = example.replace('createOnly: ["properties.clusterId"]', 'createOnly: ["properties.clustreId"]');
  expect(compile(example, misspelt)).toEqual([[], [expect.stringContaining('"properties.clustreId"')]]);
});

test("it runs in an engine, and reports its cluster's version", async () => {
  const ports = { clusters: { kubernetes: async () => ({ version: async () => "v1.34.3" }) } };
  const { api, group, work } = await openBareEngine([connectedClusters, await load()], { ports });
  const clusterId = `${group}/providers/Microsoft.Kubernetes/connectedClusters/east`;
  const probe = `${group}/providers/FleetSync.Example/probes/east?api-version=2026-12-01`;
  const put = (body: unknown) => api.call("PUT", probe, body);

  expect((await put({ properties: { clusterId } })).body.error.code).toBe("ReferencedResourceNotFound");
  await api.call("PUT", clusterId, { location: "westeurope" });
  expect((await put({ properties: { clusterId } })).status).toBe(201);
  await work();
  const shown = await api.get(probe);
  expect(shown.properties).toEqual({
    clusterId,
    provisioningState: "Succeeded",
    version: "v1.34.3",
    seenAt: expect.stringMatching(/^\d{4}-.*Z$/),
  });

  expect((await put(shown)).status).toBe(200);
  expect((await put({ properties: { clusterId: `${clusterId}-2` } })).body.error.code).toBe("PropertyChangeNotAllowed");
});
