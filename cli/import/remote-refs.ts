import { stringify } from "yaml";
import type { Field } from "./fields.ts";
import type { Wanted } from "./wanted.ts";

/** What an ExternalSecret takes from the vault for one key. */
export interface RemoteRef {
  name: string;
  version?: string;
  property?: string;
  base64: boolean;
}

export function readRemoteRef(ref: Field): RemoteRef {
  const [name = "", type = "secret"] = ref.at("key").required().split("/").slice(0, 2).reverse();
  if (type !== "secret") {
    ref.at("key").fault(`asks for a ${type}, which fleetsync gives as PEM, not as DER or JWK. Write this sync by hand`);
  }
  const property = ref.at("property").text();
  if (property && /[#*?|@]|\\[^.]|^[[{!]/.test(property)) {
    ref.at("property").fault("is a query, and fleetsync takes only a dotted path");
  }
  const decoding = ref.at("decodingStrategy");
  const base64 = decoding.is("Base64");
  if (base64 && property) decoding.fault("cannot be translated together with a property");
  else if (!decoding.is("", "None", "Base64")) decoding.fault("can be translated only if it is None or Base64");
  if (!ref.at("metadataPolicy").is("", "None"))
    ref.at("metadataPolicy").fault("asks for tags, which fleetsync does not deliver");
  skipDefaults(ref);
  return { name, version: ref.at("version").text(), property: property?.replaceAll("\\.", "."), base64 };
}

/** A conversion changes only characters that no vault name has. */
function skipDefaults(ref: Field): void {
  ref.at("conversionStrategy").skip();
  if (!ref.at("nullBytePolicy").is("", "Ignore"))
    ref.at("nullBytePolicy").note("is not checked: any bytes are delivered");
}

export function readFind(find: Field): Wanted["find"] {
  const pattern = find.at("name", "regexp");
  const [matched, namePrefix] = /^(?:\^?\.[*+]\$?|\^([A-Za-z0-9-]*)(?:\.\*\$?)?|)$/.exec(pattern.text() ?? "") ?? [];
  if (matched === undefined) pattern.fault("can be translated only if it is a prefix, such as ^app-");
  if (namePrefix) pattern.note("becomes namePrefix, which also matches in another letter case");
  if (!find.at("decodingStrategy").is("", "None"))
    find.at("decodingStrategy").fault("cannot be applied to what find finds");
  skipDefaults(find);
  const tags = find
    .at("tags")
    .entries()
    .map(([name, value]): [string, string] => [name, value.text() ?? ""]);
  return { ...(namePrefix && { namePrefix }), ...(tags.length > 0 && { tags: Object.fromEntries(tags) }) };
}

/** Gathers a provider class's objects. A secret that is read in several ways gets an alias for each further one. */
export class ObjectList {
  readonly #entries = new Map<string, Record<string, string | undefined>>();

  /** What mappings and templates call the object. */
  pathOf({ name, version, base64 }: RemoteRef): string {
    const path = [name, version, base64 && "decoded"].filter(Boolean).join("_");
    const entry = this.#entries.get(path.toLowerCase()) ?? {
      objectName: name,
      objectType: "secret",
      objectAlias: path === name ? undefined : path,
      objectVersion: version,
      // Without `pfx`, the secret of a PKCS#12 certificate would be turned into PEM.
      ...(base64 && { objectEncoding: "base64", objectFormat: "pfx" }),
    };
    this.#entries.set(path.toLowerCase(), entry);
    return path;
  }

  toYaml(): string {
    return stringify({ array: [...this.#entries.values()].map((entry) => stringify(entry)) }, { lineWidth: 0 });
  }
}
