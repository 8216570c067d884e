import { getPath } from "../../shared/common/json.ts";
import { validate } from "../../shared/common/validate.ts";
import { parseResourceId } from "../../shared/common/resource-id.ts";
import { CONNECTED_CLUSTERS } from "../../shared/clusters/connected/schema.ts";
import { guid } from "../../shared/framework/fields.ts";
import { idInScope } from "../client/kinds.ts";
import { printData, printDocuments, warn, type Format, type Line } from "../client/terminal.ts";
import { counted } from "../client/text.ts";
import { readSources, type Source } from "../manifests/files.ts";
import { translateProviderClass, translateSecretSync } from "./csi.ts";
import { documentsFor, refusalOf, type Login, type ManifestDocument } from "./documents.ts";
import { translateExternalSecret } from "./external-secrets.ts";
import { Field, type FindObject, type Foreign } from "./fields.ts";
import type { Wanted } from "./wanted.ts";

export interface ImportOptions {
  filename: string[];
  cluster: string;
  clientId?: string;
  tenantId?: string;
  namespace?: string;
  output: Format;
}

const PLACEHOLDER = "00000000-0000-0000-0000-000000000000";

const TRANSLATORS = new Map<string, (from: Foreign, find: FindObject) => Wanted[]>([
  ["externalsecret", translateExternalSecret],
  ["secretproviderclass", translateProviderClass],
  ["secretsync", translateSecretSync],
]);

type Settings = Omit<ImportOptions, "filename" | "output">;

interface Translation {
  documents: ManifestDocument[];
  /** With what was found in each. */
  objects: Foreign[];
  /** One for each Secret that was translated. */
  logins: Login[];
}

/** Prints what it can translate in full, and reports all else. It needs no service. */
export async function importManifests(options: ImportOptions): Promise<void> {
  for (const [flag, value] of Object.entries({ "--client-id": options.clientId, "--tenant-id": options.tenantId })) {
    validate(guid.optional(), value, flag);
  }
  const translation = translateSources(await readSources(options.filename, { scalarsAsText: true }), options);
  if (options.output === "json") printData(translation.documents, "json");
  else printDocuments(translation.documents);
  report(translation);
}

export function translateSources(sources: readonly Source[], options: Settings): Translation {
  const cluster = parseResourceId(
    options.cluster.startsWith("/") ? options.cluster : idInScope(CONNECTED_CLUSTERS, options.cluster),
  );
  const objects = sources.map((source) => readObject(source, options));
  const documents = new Map<string, ManifestDocument>();
  const logins: Login[] = [];
  for (const wanted of translateAll(objects).filter(({ from }) => from.root.isSound)) {
    const login = loginFor(wanted, options);
    const make = (): ManifestDocument[] => documentsFor(wanted, cluster, login);
    const refusal = refusalOf(wanted, make);
    if (refusal) {
      wanted.from.root.fault(`makes a Secret '${wanted.targetName}' that fleetsync would refuse: ${refusal}`);
      continue;
    }
    for (const document of make()) documents.set(document.id, document);
    logins.push(login);
  }
  return { documents: [...documents.values()], objects, logins };
}

function readObject(source: Source, options: Settings): Foreign {
  const text = (path: string): string | undefined =>
    [getPath(source.value, path)].find((value): value is string => typeof value === "string" && value !== "");
  const [kind = "", name = "", own] = [text("kind"), text("metadata.name"), text("metadata.namespace")];
  const root = Field.of(source, [kind, [own, name].filter(Boolean).join("/")].join(" ").trim() || "The document");
  for (const field of ["apiVersion", "kind", "metadata", "status"]) root.at(field).skip();
  if (TRANSLATORS.has(kind.toLowerCase())) {
    root.at("metadata", "name").required();
    if (!own && !options.namespace)
      root.at("metadata", "namespace").note("is missing, so 'default' is taken. --namespace sets another");
  }
  return { kind: kind.toLowerCase(), name, namespace: own ?? options.namespace ?? "default", root };
}

function translateAll(objects: readonly Foreign[]): Wanted[] {
  const keyOf = (kind: string, name: string, namespace = ""): string =>
    `${kind.toLowerCase()} ${/^cluster/i.test(kind) ? "" : namespace} ${name}`;
  const byKey = new Map(
    objects.toReversed().map((object) => [keyOf(object.kind, object.name, object.namespace), object]),
  );
  const used = new Set<Foreign>();
  const find: FindObject = (kind, name, namespace) => {
    const found = byKey.get(keyOf(kind, name, namespace));
    if (found) used.add(found);
    return found;
  };

  const all = objects.flatMap((object) => TRANSLATORS.get(object.kind)?.(object, find) ?? []);
  const makers = new Set(all.map(({ from }) => from));
  for (const object of objects) {
    const isTwin = byKey.get(keyOf(object.kind, object.name, object.namespace)) !== object;
    if (isTwin && object.kind.endsWith("secretstore"))
      object.root.fault("is in the input twice, and only the first is read");
    else accountFor(object, { used: used.has(object), makesSecret: makers.has(object) });
  }
  refuseRivals(all);
  return all;
}

/** Every object is either read to its last field, or reported as a whole. */
function accountFor({ kind, root }: Foreign, { used, makesSecret }: { used: boolean; makesSecret: boolean }): void {
  if (kind === "secretproviderclass" && !used && !makesSecret && root.isSound) {
    root.fault("only mounts files, so there is no Secret to take over. Give it secretObjects, or add its SecretSync");
  } else if (TRANSLATORS.has(kind)) {
    root.reportUnread("fault");
  } else if (kind.endsWith("secretstore")) {
    if (used) root.reportUnread("note");
    else root.note("is used by no ExternalSecret of the input");
  } else if (!kind || root.at("apiVersion").text()?.includes("external-secrets.io")) {
    root.fault(kind ? "is of a kind that fleetsync cannot translate" : "has no kind");
  } else if (!used) {
    root.note("is passed over: it is not a kind that makes Secrets from a vault");
  }
}

/** A Secret has one owner, and either of two alone would leave the other's keys behind. */
function refuseRivals(all: readonly Wanted[]): void {
  const first = new Map<string, Wanted>();
  for (const wanted of all) {
    const secret = `${wanted.from.namespace}/${wanted.targetName}`;
    const rival = first.get(secret);
    if (!rival) first.set(secret, wanted);
    for (const { from } of rival ? [rival, wanted] : []) {
      from.root.fault(
        `is one of several that write the Secret '${secret}', and fleetsync gives it one owner. Join them`,
      );
    }
  }
}

function loginFor({ federated, tenantId: named, from }: Wanted, options: Settings): Login {
  const tenantId = named ?? options.tenantId ?? (process.env.AZURE_TENANT_ID || PLACEHOLDER);
  if (federated && !options.clientId) {
    from.root.note(
      `keeps its workload identity, so fleetsync needs the right to create tokens for '${federated.serviceAccount}'`,
    );
    return { ...federated, tenantId };
  }
  return {
    clientId: options.clientId ?? (process.env.AZURE_CLIENT_ID || PLACEHOLDER),
    tenantId,
    serviceAccount: "default",
  };
}

function report({ objects, logins }: Translation): void {
  const findings = objects.flatMap(({ root }) => root.findings);
  const lines = (level: string, heading: string, tone: "faint" | "bad"): Line[] =>
    findings.filter((finding) => finding.level === level).map(({ text }) => [{ text: heading, tone }, text]);
  const faults = lines("fault", "left out: ", "bad");
  for (const [field, flag] of [
    ["clientId", "--client-id"],
    ["tenantId", "--tenant-id"],
  ] as const) {
    if (!logins.some((login) => login[field] === PLACEHOLDER)) continue;
    faults.push([
      { text: "to fill in: ", tone: "bad" },
      `${field} is all zeros. Run this again with ${flag} and the service's own.`,
    ]);
  }
  const leftOut = objects.filter(({ root }) => !root.isSound).length;
  warn([
    ...lines("note", "note: ", "faint"),
    ...faults,
    `Translated ${counted(logins.length, "Secret")}, and left out ${counted(leftOut, "object")}.`,
  ]);
  if (faults.length > 0 || logins.length === 0) process.exitCode = 1;
}
