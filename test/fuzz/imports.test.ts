import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { translateSources } from "../../cli/import/import.ts";
import { readSources } from "../../cli/manifests/files.ts";
import { toManifest } from "../../cli/manifests/manifest.ts";
import { compare } from "../../cli/manifests/plan.ts";
import { expectRefusal, forAll, withoutHanging } from "./check.ts";
import { damagedFiles, documentsIn, useInputFile } from "./files.ts";
import { editedText, oddText } from "./inputs.ts";

const saveFile = useInputFile();

const FIXTURES = ["external-secrets", "secrets-store"].map((name) =>
  readFileSync(`test/fixtures/import/${name}.yaml`, "utf8"),
);
const [store, , templated] = documentsIn(FIXTURES[0]);

const withSpec = (spec: object) => JSON.stringify([store, { ...templated, spec: { ...templated.spec, ...spec } }]);
const withTemplate = (config: string) => withSpec({ target: { template: { data: { config } } } });

async function translate(text: string) {
  const sources = await readSources([saveFile(text)], { scalarsAsText: true }).catch(expectRefusal);
  const { documents = [], objects = [] } = sources
    ? withoutHanging(() => translateSources(sources, { cluster: "east" }))
    : {};
  return { documents, findings: objects.flatMap(({ root }) => root.findings.map((finding) => finding.text)) };
}

async function expectSound(text: string) {
  const { documents, findings } = await translate(text);
  for (const value of documents)
    expect(compare(toManifest({ value, where: () => "" }), undefined).action).toBe("create");
  for (const finding of findings) expect(finding).toMatch(/input\.yaml:[1-9]\d*: /);
}

test("damaged objects give manifests that apply takes, and findings that name a line", async () => {
  await forAll(damagedFiles(FIXTURES), 80, expectSound);
});

test("so do damaged Go templates, intervals and patterns", async () => {
  const template = fc.constantFrom(
    '{{- index . "password" | b64dec | quote -}}',
    "a {{ (.db | fromJson).login.user }} {{ .password }}",
    "{{ .db | pkcs12cert | pemCertificate }}",
  );
  const zeros = fc.oneof(oddText, fc.constant("0".repeat(60)));
  const texts = fc.oneof(
    editedText(template).map(withTemplate),
    editedText(fc.constantFrom("0h0m0s", "1h"), zeros).map((refreshInterval) => withSpec({ refreshInterval })),
    editedText(fc.constant("^app-.*$")).map((regexp) =>
      withSpec({ target: {}, dataFrom: [{ find: { name: { regexp } } }] }),
    ),
  );
  await forAll(texts, 100, expectSound);
});

test.each([
  ["an interval of many zeros", withSpec({ refreshInterval: `${"0".repeat(60)}1s` }), /refreshInterval is not needed/],
  ["a template of open braces", withTemplate("{{".repeat(300_000)), /would refuse/],
  ["a template of many actions", withTemplate("{{ .db }}\n".repeat(60_000)), /would refuse/],
  [
    "an object of many unknown fields",
    withSpec(Object.fromEntries(Array.from({ length: 20_000 }, (_, n) => [`k${n}`, "a"]))),
    /spec\.k19999 is not a field/,
  ],
])("%s is reported", async (_, text, finding) => {
  expect((await translate(text)).findings.at(-1)).toMatch(finding);
});
