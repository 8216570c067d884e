import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { kubeconfigFor } from "../../sandbox/kubernetes.ts";
import { classBody, ids, syncBody } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { openShell, utf16, yaml } from "./support.ts";

const world = useWorld();

const fleetId = (scope: string) => `${scope}/providers/Microsoft.ContainerService/fleets/shop`;

/** Dependents first. The cluster has no credential, so nothing outside is reached. */
const estate = (scope: string) => [
  {
    id: `${fleetId(scope)}/members/east`,
    properties: { clusterResourceId: ids.cluster(scope, "east"), labels: { tier: "edge" } },
  },
  { kind: "Strategy", name: "rings", fleet: "shop", stages: [{ name: "all", groups: [{ name: "all" }] }] },
  {
    id: ids.location(scope, "east-shop"),
    properties: { hostResourceId: ids.cluster(scope, "east"), namespace: "shop" },
  },
  { kind: "Fleet", name: "shop", tags: { team: "orders" } },
  { kind: "Cluster", name: "east", allowedVaults: [{ name: "team-kv" }] },
];

/** Every write ends with an event, also one that changes nothing. */
const writesIn = async (scope: string) =>
  (await world.api.events()).filter(({ subject, type }) => subject.startsWith(scope) && type.includes("ResourceWrite"))
    .length;

test("apply orders by dependency, and then neither it, diff nor an export finds anything to do", async () => {
  const shell = await openShell(world);
  const documents = estate(shell.scope);
  shell.write("fleet/a.yaml", yaml(...documents.slice(0, 3)));
  shell.write("fleet/more/b.json", JSON.stringify(documents.slice(3), null, "\t"));
  shell.write("fleet/README.md", "Not a manifest: [");

  expect(await shell.ok("fleetsync diff -f fleet", 2)).toContain('+ tags.team: "orders"');
  expect(await shell.ok("fleetsync apply -f fleet --wait")).toContain("member/shop/east created\n");
  expect((await world.api.get(`${fleetId(shell.scope)}/members/east`)).properties.labels).toEqual({ tier: "edge" });
  await expect.poll(() => writesIn(shell.scope)).toBe(5);

  expect((await shell.ok("fleetsync apply -f fleet --wait")).match(/ unchanged$/gm)).toHaveLength(5);
  expect(await shell.ok("fleetsync diff -f fleet")).toBe("");
  expect(
    (await shell.ok("fleetsync export | tee all.yaml | fleetsync apply -f -")).match(/ unchanged$/gm),
  ).toHaveLength(5);
  expect(await writesIn(shell.scope)).toBe(5);

  expect((await shell.ok("fleetsync delete -f fleet")).match(/ deleted$/gm)).toHaveLength(5);
  expect(await shell.ok("fleetsync get all -o json")).toBe("[]\n");
  await shell.ok("fleetsync apply -f all.yaml --wait; fleetsync diff -f fleet");
});

test("a manifest is the whole truth, also about the fields that a plain PUT would keep", async () => {
  const { scope, write, ok } = await openShell(world);
  const sync = (more: object) => ({
    id: ids.sync(scope, "db"),
    ...syncBody(ids.location(scope, "east-shop"), "db", { a: "db" }, more),
  });
  write(
    "a.yaml",
    yaml(
      ...estate(scope),
      sync({ adopt: true, objectSecretMapping: [{ sourcePath: "db", targetKey: "a", property: "x" }] }),
    ),
  );
  write("b.yaml", yaml({ kind: "Cluster", name: "east" }, sync({})));
  await ok("fleetsync apply -f a.yaml; fleetsync apply -f b.yaml");

  expect((await world.api.get(ids.cluster(scope, "east"))).properties).not.toHaveProperty("allowedVaults");
  const { adopt, objectSecretMapping } = (await world.api.get(ids.sync(scope, "db"))).properties;
  expect([adopt, objectSecretMapping]).toEqual([false, [{ sourcePath: "db", targetKey: "a" }]]);
});

test("a write-only field is written only when it differs, is kept when omitted, and is never shown", async () => {
  const { scope, write, ok } = await openShell(world);
  const [cluster, location] = [{ kind: "Cluster", name: "east" }, estate(scope)[2]] as any[];
  const withValue = (value: string) =>
    yaml(cluster, { ...location, properties: { ...location.properties, authentication: { type: "x", value } } });
  write("old.yaml", withValue("hunter2-old"));
  write("new.yaml", withValue("hunter2-new"));

  const shown = [await ok("fleetsync diff -f old.yaml", 2), await ok("fleetsync apply -f old.yaml --wait")];
  expect(await ok("fleetsync apply -f old.yaml")).toContain("location/east-shop unchanged");
  shown.push(await ok("fleetsync diff -f new.yaml", 2), await ok("fleetsync export | tee all.yaml"));
  expect(shown[2]).toContain("~ properties.authentication.value: (write-only, not shown)");
  expect(await ok("fleetsync apply -f new.yaml --wait")).toContain("location/east-shop updated");
  await ok("fleetsync apply -f all.yaml --force --wait; fleetsync diff -f new.yaml");
  expect(shown.join()).not.toContain("hunter2");
});

test("files as people save them work like clean ones", async () => {
  const { write, ok } = await openShell(world);
  write("in/1.yaml", "\uFEFFkind: Fleet\r\nname: bom\r\n");
  write("in/2.YML", utf16("kind: Fleet\nname: utf16\n"));
  write("in/3.yaml", "---\n# nothing\n---\n\n--- # the one\nKind: FLEET\nname: cased\n...\n---\n");
  write("in/4.json", utf16('{"kind": "fleet", "name": "json"}').swap16());
  await ok("fleetsync apply -f in");
  expect(parse(await ok("fleetsync get fleets -o yaml")).map(({ name }: any) => name)).toEqual([
    "bom",
    "cased",
    "json",
    "utf16",
  ]);
});

describe("a mistake", () => {
  test("is given with its file, line, field and nearest name, and nothing is written", async () => {
    const { scope, write, fails } = await openShell(world);
    const lines = [
      ...["kind: Fleet", "name: shop", "---"],
      ...[
        "kind: Cluster",
        "name: east",
        "allowedVaults:",
        "  - name: team-kv",
        "    namespace: [shop]",
        "tags: { v: a }",
        "---",
      ],
      ...["kind: Flet", "name: other", "---"],
      ...["kind: Fleet", "name: Bad_Name", "---"],
      ...[`id: ${scope}/providers/Microsoft.ContainerService/fleet/x`, "---"],
      ...["kind: Fleet", "name: shop", "---"],
      ...["kind: Fleet", "name: numbers", "tags:", "  release: 1.10"],
    ];
    write("bad.yaml", lines.join("\r\n"));
    const said = await fails("fleetsync apply -f bad.yaml");
    expect(said).toContain("bad.yaml:8: allowedVaults[0].namespace is not a known field. Did you mean 'namespaces'?");
    expect(said).toContain("bad.yaml:11: kind 'Flet' is not known. Did you mean 'Fleet'?");
    expect(said).toContain("bad.yaml:15: name must be lower-case letters");
    expect(said).toMatch(/bad.yaml:17: id: .* Did you mean 'Microsoft.ContainerService\/fleets'\?/);
    expect(said).toContain("bad.yaml:19: fleet/shop is already described at bad.yaml:1.");
    expect(said).toContain("bad.yaml:25: tags.release must be of type string. Put it in quotes.");
    expect((await world.api.call("GET", fleetId(scope))).status).toBe(404);
  });

  test("that lies deeper than the schema also stops every write", async () => {
    const { scope, write, fails } = await openShell(world);
    const kubeconfig = kubeconfigFor({ name: "east", url: "http://127.0.0.1", ca: "" }, "hunter2");
    write(
      "bad.yaml",
      yaml(
        { kind: "Fleet", name: "shop" },
        { kind: "Cluster", name: "east", kubeconfig },
        { kind: "Strategy", name: "rings", fleet: "shp", stages: [{ name: "a", groups: [{ name: "a" }] }] },
        { id: ids.providerClass(scope, "db"), ...classBody(world, [{ objectName: "db", objectTyp: "secret" }]) },
      ),
    );
    const said = await fails("fleetsync apply -f bad.yaml");
    expect(said).toMatch(/bad.yaml:6: kubeconfig has a cluster whose server/);
    expect(said).toMatch(/fleets\/shp' does not exist/);
    expect(said).toContain('unknown key "objectTyp"');
    expect(said).not.toContain("hunter2");
    expect((await world.api.call("GET", fleetId(scope))).status).toBe(404);
  });

  test.each([
    [
      "broken YAML",
      'kind: Fleet\nname: a\n---\nkind: Cluster\nkubeconfig: "hunter2\\q"\n',
      "in.yaml:5: The document is not valid YAML",
    ],
    ["no document", "# nothing\n", "There is no YAML or JSON document in in.yaml"],
    ["bytes that are not text", Buffer.from([0xc3, 0x28]), "in.yaml is not text"],
    [
      "an alias bomb",
      `a0: &a0 [x]\n${Array.from({ length: 20 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join("\n")}`,
      "aliases that expand past",
    ],
    [
      "another tool's manifest",
      "kind: ExternalSecret\nmetadata: { name: a }\n",
      "Translate it with 'fleetsync import'",
    ],
  ])("such as %s is named", async (_, content, expected) => {
    const { write, fails } = await openShell(world);
    write("in.yaml", content);
    const said = await fails("fleetsync apply -f in.yaml");
    expect(said).toContain(expected);
    expect(said).not.toContain("hunter2");
  });
});

test("get and delete take short names, and offer the nearest", async () => {
  const { scope, write, ok, fails } = await openShell(world);
  write("a.yaml", yaml(...estate(scope)));
  await ok("fleetsync apply -f a.yaml --wait");
  expect(await ok("fleetsync get Members")).toMatch(/^NAME +STATE .*\nshop\/east +Succeeded/);
  expect(JSON.parse(await ok("fleetsync get strategy rings -o json")).id).toBe(
    `${fleetId(scope)}/updateStrategies/rings`,
  );
  expect(await fails("fleetsync get clustr")).toContain("Did you mean 'cluster'?");
  expect(await fails("fleetsync delete cluster eats")).toContain("There is no cluster/eats. Did you mean 'east'?");
  expect(await fails("fleetsync delete cluster east")).toContain("is still used by");
  expect(await ok("fleetsync delete member/shop/east")).toBe("member/shop/east deleted\n");
  expect(await world.api.list(`${fleetId(scope)}/members`)).toEqual([]);
});

test("the JSON Schema takes sound manifests and exports, and refuses mistakes", async () => {
  const { scope, write, ok } = await openShell(world);
  const isValid = new Ajv({ strict: false, logger: false }).compile(JSON.parse(await ok("fleetsync schema")));
  write("a.yaml", yaml(...estate(scope)));
  const exported = parseAllDocuments(await ok("fleetsync apply -f a.yaml >&2; fleetsync export")).map((each) =>
    each.toJS(),
  );
  expect(exported).toHaveLength(5);
  for (const document of [...estate(scope), ...exported])
    expect(isValid(document), JSON.stringify(isValid.errors)).toBe(true);
  const mistakes = [
    { kind: "Flet", name: "a" },
    { kind: "Cluster", name: "a", allowedVaults: [{ nam: "team-kv" }] },
    { kind: "Strategy", name: "a", fleet: "shop" },
    { id: ids.location(scope, "a"), properties: { namespace: "shop" } },
  ];
  expect(mistakes.map((document) => isValid(document))).toEqual([false, false, false, false]);
});
