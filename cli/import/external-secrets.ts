import type { Field, FindObject, Foreign } from "./fields.ts";
import { translateTemplate, type Operand } from "./go-templates.ts";
import { ObjectList, readFind, readRemoteRef, type RemoteRef } from "./remote-refs.ts";
import { readStore } from "./stores.ts";
import { textMap, type VaultLogin, type Wanted } from "./wanted.ts";

/** By these, deployment tools know what is theirs. On the Secret they would invite a prune. */
const BOOKKEEPING =
  /^(kubectl\.kubernetes\.io|meta\.helm\.sh|argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io)\/|^force-sync$/;

interface Values {
  login?: VaultLogin;
  data: Map<string, RemoteRef>;
  extracts: { ref: RemoteRef; field: Field }[];
  finds: { find: Wanted["find"]; field: Field }[];
}

export function translateExternalSecret(from: Foreign, find: FindObject): Wanted[] {
  const spec = from.root.at("spec");
  const target = spec.at("target");
  const template = target.at("template");
  checkPolicies(spec);
  const values = readValues(spec, from.namespace, find);
  const rest = {
    targetName: target.at("name").text() ?? from.name,
    type: template.at("type").text() ?? "Opaque",
    ...makeKeys(template, values),
    labels: readMetadata(from, "labels"),
    annotations: readMetadata(from, "annotations"),
  };
  return values.login ? [{ from, ...values.login, ...rest }] : [];
}

function checkPolicies(spec: Field): void {
  const [interval, refresh] = [spec.at("refreshInterval"), spec.at("refreshPolicy")];
  const frozen = "keeps the value from rotating, and fleetsync would rotate it. Pin remoteRef.version in its place";
  if (/^(0[hms]?)+$/.test(interval.text() ?? "")) interval.fault(frozen);
  else if (interval.exists) interval.note("is not needed: the vault's events and the sweep take its place");
  if (!refresh.is("", "Periodic")) refresh.fault(frozen);

  const [creation, deletion] = [spec.at("target", "creationPolicy"), spec.at("target", "deletionPolicy")];
  if (creation.is("Merge")) {
    creation.note(
      "is Merge. Other keys stay, but fleetsync drops the Secret's owner references, and makes it if it is missing",
    );
  } else if (!creation.is("", "Owner", "Orphan")) {
    creation.fault("can be translated only if it is Owner, Orphan or Merge");
  }
  if (!deletion.is("", "Retain"))
    deletion.note("is not carried over: a Secret keeps its last value when the vault loses it");
  const immutable = spec.at("target", "immutable");
  if (!immutable.is("", "false")) immutable.fault("is set, and fleetsync makes no immutable Secrets");
}

function readValues(spec: Field, namespace: string, find: FindObject): Values {
  const values: Values = { data: new Map(), extracts: [], finds: [] };
  const usual = spec.at("secretStoreRef");
  function readSource(item: Field): void {
    const [own, generator] = [item.at("sourceRef", "storeRef"), item.at("sourceRef", "generatorRef")];
    if (generator.exists) return generator.fault("names a generator, and fleetsync only copies what a vault holds");
    const login = readStore(own.exists ? own : usual, namespace, find);
    if (login && values.login && login.vault !== values.login.vault)
      item.fault("is in a second vault, and a sync reads one");
    values.login ??= login;
  }

  for (const item of spec.at("data").items()) {
    readSource(item);
    values.data.set(item.at("secretKey").required(), readRemoteRef(item.at("remoteRef")));
  }
  for (const item of spec.at("dataFrom").items()) {
    readSource(item);
    const [extract, search, rewrite] = [item.at("extract"), item.at("find"), item.at("rewrite")];
    if (extract.exists) values.extracts.push({ ref: readRemoteRef(extract), field: extract });
    if (search.exists) values.finds.push({ find: readFind(search), field: search });
    if (rewrite.items().length > 0)
      rewrite.fault("renames keys, which fleetsync does not. List the keys under spec.data");
  }
  usual.skip();
  if (!values.login && spec.isSound) spec.fault("takes nothing from a vault");
  return values;
}

function makeKeys(template: Field, values: Values): Pick<Wanted, "objects" | "mappings" | "templates" | "find"> {
  const objects = new ObjectList();
  const mappings: Wanted["mappings"] = [];
  const templates = new Map<string, string>();
  const texts = template.at("data").entries();
  const [from, merge] = [template.at("templateFrom"), template.at("mergePolicy")];
  template.at("engineVersion").skip();
  if (from.items().length > 0) from.fault("cannot be followed. Move the templates into template.data");
  if (!merge.is("", "Replace", "Merge")) merge.fault("must be Replace or Merge");

  for (const [key, field] of texts) {
    const made = translateTemplate(field, (operand) => {
      const ref = refFor(operand, values);
      return ref && [objects.pathOf(ref), ref.property].filter(Boolean).join(".");
    });
    if (made && "template" in made) templates.set(key, made.template);
    else if (made) mappings.push({ sourcePath: made.sourcePath, targetKey: key });
  }

  // Templates replace the fetched keys unless they are told to merge.
  const passesOn = texts.length === 0 || merge.is("Merge");
  for (const [targetKey, ref] of passesOn ? values.data : []) {
    if (!template.at("data", targetKey).exists)
      mappings.push({ sourcePath: objects.pathOf(ref), targetKey, property: ref.property });
  }
  for (const { field } of passesOn ? values.extracts : []) {
    field.fault("makes keys that only the value itself names. List each under spec.data, with remoteRef.property");
  }
  const [first, ...further] = values.finds;
  for (const { field } of further) field.fault("is a second find, and a sync has one");
  if (!passesOn)
    first?.field.fault("feeds a template, and fleetsync's templates name each secret. List them under spec.data");
  return {
    objects: objects.toYaml(),
    mappings,
    templates: templates.size > 0 ? Object.fromEntries(templates) : undefined,
    find: first?.find,
  };
}

function refFor({ name, path, base64 }: Operand, { data, extracts }: Values): RemoteRef | undefined {
  const joined = (...paths: (string | undefined)[]): string | undefined => paths.filter(Boolean).join(".") || undefined;
  const only = extracts.length === 1 && !extracts[0]?.ref.base64 ? extracts[0]?.ref : undefined;
  const ref = data.get(name) ?? (only && { ...only, property: joined(only.property, name) });
  // fleetsync decodes a whole value once, and takes a property after that. It does not look inside a string.
  if (!ref || (base64 && (ref.base64 || ref.property || path)) || (path && ref.property && !only)) return undefined;
  return { ...ref, base64: ref.base64 || !!base64, property: joined(ref.property, path) };
}

/** Without a template, the operator copies the ExternalSecret's own labels and annotations to the Secret. */
function readMetadata({ root }: Foreign, kind: "labels" | "annotations"): Record<string, string> | undefined {
  const template = root.at("spec", "target", "template");
  const field = (template.exists ? template : root).at("metadata", kind);
  const kept = Object.entries(textMap(field) ?? {}).filter(([key, text]) => {
    if (template.exists && (key + text).includes("{{"))
      return field.at(key).fault("is a template, and fleetsync's metadata is plain text");
    return (
      template.exists ||
      !BOOKKEEPING.test(key) ||
      field.at(key).note("is a tool's own mark, and is not copied to the Secret")
    );
  });
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
