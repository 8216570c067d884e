import { beforeAll, expect, inject, test } from "vitest";
import { kubeconfigFor } from "../../sandbox/kubernetes.ts";
import { classBody, ids, syncBody } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const world = useWorld();
const MARKER = "hunter2-marker";
let clusterId: string;
let locationId: string;

beforeAll(async () => {
  clusterId = await world.api.put(ids.cluster(world.group, "host"), { location: "x" });
  locationId = await world.api.put(ids.location(world.group, "site"), {
    location: "x",
    properties: { hostResourceId: clusterId, namespace: "shop" },
  });
});

const kubeconfig = (edit: (text: string) => string = String) =>
  edit(kubeconfigFor({ name: "a", url: "https://127.0.0.1:1", ca: inject("tls").ca }, MARKER));
const cluster = (properties: object, more = {}) => [ids.cluster, { location: "x", properties, ...more }] as const;
const location = (properties: object) =>
  [ids.location, { location: "x", properties: { hostResourceId: clusterId, namespace: "a", ...properties } }] as const;
const providerClass = (properties: object) => [ids.providerClass, classBody(world, ["db"], properties)] as const;
const sync = (properties: object, more = {}) =>
  [ids.sync, { ...syncBody(locationId, "class", { key: "db" }, properties), ...more }] as const;
const raw = (text: string | Buffer) => [ids.cluster, text] as const;
const many = <Item>(count: number, make: (n: number) => Item) => Array.from({ length: count }, (_, n) => make(n));
const mapping = (sourcePath: string, targetKey: string) => ({ sourcePath, targetKey });

test.each([
  ["broken JSON", () => raw(`{"properties": ${MARKER}}`), /not valid JSON/],
  ["no body", () => raw(""), /must be a JSON object/],
  ["an array", () => raw("[]"), /must be a JSON object/],
  ["bytes that are not text", () => raw(Buffer.from([0x7b, 0xff])), /UTF-8/],
  ["33 levels", () => raw(`{"a":${"[".repeat(32)}${"]".repeat(32)}}`), /32 levels/],
  ["200,000 levels", () => raw(`${"[".repeat(200_000)}${"]".repeat(200_000)}`), /32 levels|not valid JSON/],
  ["a prototype", () => raw('{"location":"x","properties":{"__proto__":{"a":1}}}'), /__proto__/],
  ["513 KiB", () => cluster({ kubeconfig: "x".repeat(513 * 1024) }), /512 KiB/],
  ["no location", () => raw("{}"), /^location is required/],
  ["properties that are text", () => raw('{"location":"x","properties":"a"}'), /^properties must be of type object/],
  ["an unknown field", () => cluster({ kubeConfig: MARKER }), /^properties\.kubeConfig is not a known field/],
  ["an unknown top-level field", () => cluster({}, { sku: {} }), /^sku is not a known field/],
  [
    "an unknown nested field",
    () => cluster({ allowedVaults: [{ name: "a-kv", namespace: "a" }] }),
    /allowedVaults\[0\]\.namespace is not/,
  ],
  ["51 tags", () => cluster({}, { tags: Object.fromEntries(many(51, (n) => [`t${n}`, ""])) }), /^tags .*50/],
  ["a bad tag key", () => cluster({}, { tags: { "a/b": "" } }), /^tags\.a\/b/],
  ["tags that differ in case", () => cluster({}, { tags: { a: "", A: "" } }), /^tags .*case/],
  ["a kubeconfig that is not YAML", () => cluster({ kubeconfig: `a: [${MARKER}` }), /^properties\.kubeconfig/],
  [
    "an exec plug-in",
    () => cluster({ kubeconfig: kubeconfig((text) => text.replace(/token: .*/, "exec: {command: az}")) }),
    /^properties\.kubeconfig.*exec/,
  ],
  [
    "an auth-provider",
    () => cluster({ kubeconfig: kubeconfig((text) => text.replace(/token: .*/, "auth-provider: {name: a}")) }),
    /auth-provider/,
  ],
  [
    "a file path",
    () => cluster({ kubeconfig: kubeconfig((text) => text.replace("token:", "tokenFile:")) }),
    /tokenFile/,
  ],
  [
    "two credentials",
    () => cluster({ kubeconfig: kubeconfig(), kubeconfigSecretUri: `${world.vault.url}/secrets/a` }),
    /^properties\.kubeconfigSecretUri/,
  ],
  [
    "a secret URI outside any vault",
    () => cluster({ kubeconfigSecretUri: "https://127.0.0.1:1/secrets/a" }),
    /^properties\.kubeconfigSecretUri/,
  ],
  ["a proxy that is no URL", () => cluster({ proxyUrl: "proxy" }), /^properties\.proxyUrl/],
  ["a host that is no cluster", () => location({ hostResourceId: locationId }), /^properties\.hostResourceId must be/],
  [
    "an absent host",
    () => location({ hostResourceId: `${clusterId}2` }),
    /^properties\.hostResourceId .*does not exist/,
  ],
  ["a bad namespace", () => location({ namespace: "Shop" }), /^properties\.namespace/],
  ["a vault name that is a host", () => providerClass({ keyvaultName: "127.0.0.1/x" }), /^properties\.keyvaultName/],
  [
    "501 objects",
    () =>
      [
        ids.providerClass,
        classBody(
          world,
          many(501, (n) => `s${n}`),
        ),
      ] as const,
    /^properties\.objects.*500/,
  ],
  [
    "history 26",
    () => [ids.providerClass, classBody(world, [{ objectName: "a", objectVersionHistory: 26 }])] as const,
    /^properties\.objects.*25/,
  ],
  [
    "a YAML bomb",
    () =>
      providerClass({ objects: many(30, (n) => `a${n}: &a${n} [${n ? `*a${n - 1},`.repeat(9) : "x"}]`).join("\n") }),
    /^properties\.objects/,
  ],
  [
    "501 mappings",
    () => sync({ objectSecretMapping: many(501, (n) => mapping("db", `k${n}`)) }),
    /^properties\.objectSecretMapping .*500/,
  ],
  ["no mapping", () => sync({ objectSecretMapping: [] }), /properties\.objectSecretMapping/],
  [
    "a repeated key",
    () => sync({ objectSecretMapping: [mapping("a", "k"), mapping("b", "k")] }),
    /objectSecretMapping\[1\]\.targetKey/,
  ],
  [
    "a path that would backtrack",
    () => sync({ objectSecretMapping: [mapping(`${"a".repeat(200)}!`, "k")] }),
    /\[0\]\.sourcePath/,
  ],
  ["a key that Kubernetes forbids", () => sync({ objectSecretMapping: [mapping("a", "name/0")] }), /\[0\]\.targetKey/],
  ["a TLS Secret without its keys", () => sync({ kubernetesSecretType: "kubernetes.io/tls" }), /tls\.crt/],
  ["a bad targetName", () => sync({ targetName: "../x" }), /^properties\.targetName/],
  ["no custom location", () => sync({}, { extendedLocation: null }), /^extendedLocation is required/],
  [
    "an absent custom location",
    () => sync({}, { extendedLocation: { type: "CustomLocation", name: `${locationId}2` } }),
    /^extendedLocation\.name/,
  ],
])("%s is refused by name, and nothing is stored", async (_, make, message) => {
  const [idOf, body] = make();
  const id = idOf(world.group, unique("bad"));
  const reply = await world.api.call("PUT", id, body);
  expect([400, 413]).toContain(reply.status);
  expect(reply.body.error.message).toMatch(message);
  expect(reply.text + world.log()).not.toContain("hunter2");
  expect((await world.api.call("GET", id)).status).toBe(404);
  expect(await world.api.events(id)).toEqual([]);
});

test("read-only fields are ignored", async () => {
  const properties = { provisioningState: "Failed", kubernetesVersion: "9", credentialExpiresOn: "never" };
  const body = {
    id: "x",
    type: "y",
    systemData: { createdBy: "z" },
    location: "x",
    identity: { type: "None", principalId: "p" },
    properties,
  };
  const resource = await world.api.get(await world.api.put(ids.cluster(world.group, "echo"), body));
  expect(resource).toMatchObject({
    systemData: { createdBy: "token" },
    properties: { provisioningState: "Succeeded" },
  });
  expect([resource.identity, resource.properties.kubernetesVersion]).toEqual([{ type: "None" }, undefined]);
});
