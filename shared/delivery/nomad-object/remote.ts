import { z } from "zod";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { isObject, type JsonObject } from "../../common/json.ts";
import type { NomadApi } from "../../providers/nomad/api.ts";
import type { NomadCall } from "../../providers/nomad/calls.ts";
import type { NomadObject, ObjectKind, ObjectProperties } from "./kind.ts";
import { differingFields, toWire, wireName } from "./wire.ts";

/** Where a write went. */
export interface Written {
  key: string;
  /** The `ModifyIndex` that it gave the object. A proxy in front of Nomad may drop the header that says so. */
  index: number | undefined;
}

/** The objects of one kind in one cluster, or in one of its namespaces. */
export class RemoteObjects {
  readonly #kind: ObjectKind;
  readonly #client: NomadApi;
  readonly #namespace: string | undefined;

  constructor(kind: ObjectKind, client: NomadApi, namespace: string | undefined) {
    this.#kind = kind;
    this.#client = client;
    this.#namespace = namespace;
  }

  describe(name: string): string {
    const namespace = this.#namespace ? `the namespace '${this.#namespace}' of ` : "";
    return `${this.#kind.noun} '${name}' in ${namespace}the cluster '${this.#client.name}'`;
  }

  keyOf(live: NomadObject): string {
    return this.#kind.list ? String(live[this.#kind.keyField ?? "Name"]) : "default";
  }

  /** Stubs, which have keys, names and indexes, but not every field. */
  async list(): Promise<NomadObject[]> {
    const { list, noun } = this.#kind;
    if (!list) return [(await this.read("default")) ?? []].flat();
    const query = { ...list.query, namespace: this.#namespace };
    return this.#client.list({ what: `list each ${noun}`, path: list.path, query, quote: true });
  }

  async read(key: string): Promise<NomadObject | undefined> {
    const reply = await this.#client.find<JsonObject>(this.#call("read", key));
    return reply && this.#unwrap(reply);
  }

  /** The objects that these properties name, oldest first. Where Nomad chooses keys, `nomadName` may be one. */
  async named(properties: ObjectProperties): Promise<NomadObject[]> {
    const { generatedKey, identifiedBy, nameScope, fields } = this.#kind;
    const { nomadName } = properties;
    if (!generatedKey) return [(await this.read(nomadName)) ?? []].flat();
    const identifying = identifiedBy ?? (nameScope && properties[nameScope] ? [nameScope] : []);
    const matches = (live: NomadObject): boolean => {
      if (this.keyOf(live) === nomadName) return true;
      if (!identifiedBy && live.Name !== nomadName) return false;
      // A stub in a list lacks some of the fields.
      const differing = differingFields(fields, properties, live);
      return !identifying.some((field) => wireName(field) in live && differing.includes(field));
    };
    const read = await Promise.all((await this.list()).filter(matches).map((stub) => this.read(this.keyOf(stub))));
    return read
      .filter((live): live is NomadObject => !!live && matches(live))
      .sort((a, b) => a.CreateIndex - b.CreateIndex);
  }

  /** The fields in which an object is not as the properties say. A write-only one never counts. */
  differences(properties: ObjectProperties, live: NomadObject): string[] {
    const { fields, generatedKey, identifiedBy } = this.#kind;
    if (!generatedKey || identifiedBy) return differingFields(fields, properties, live);
    const name = this.#nameFor(properties, live);
    return differingFields({ ...fields, name: z.string() }, { ...properties, name }, live);
  }

  /** Takes the properties with their write-only fields. */
  async write(
    properties: ObjectProperties,
    live: NomadObject | undefined,
    { quote }: { quote: boolean },
  ): Promise<Written> {
    const kind = this.#kind;
    const key = live ? this.keyOf(live) : kind.generatedKey ? undefined : properties.nomadName;
    const body = {
      ...(!kind.identifiedBy && { Name: this.#nameFor(properties, live) }),
      ...toWire(kind.fields, properties),
      [kind.keyField ?? "Name"]: key,
    };
    const call = { ...this.#call("write", key, properties.nomadName), method: "POST" as const, body, quote };
    const own = kind.write?.(body, live, call.path);
    const { body: reply, index } = await this.#client.callWithIndex<JsonObject | null>({
      ...call,
      ...own,
      query: { ...call.query, ...own?.query },
    });
    // The scheduler's configuration answers a stale `cas` with a 200 and `Updated: false`.
    if (reply?.Updated === false) throw targetChanged(this.describe(properties.nomadName));
    return { key: key ?? this.keyOf(this.#unwrap(reply ?? {})), index };
  }

  async remove(live: NomadObject): Promise<void> {
    const call = this.#call("delete", this.keyOf(live));
    await this.#client.find({ ...call, method: "DELETE", path: call.path + (this.#kind.removeSuffix ?? "") });
  }

  /** An object that was adopted by its key keeps its name. */
  #nameFor({ nomadName }: ObjectProperties, live: NomadObject | undefined): unknown {
    return live && this.#kind.generatedKey && this.keyOf(live) === nomadName ? live.Name : nomadName;
  }

  #unwrap(reply: JsonObject): NomadObject {
    const inner = this.#kind.unwrap?.(reply);
    return (isObject(inner) ? inner : reply) as NomadObject;
  }

  #call(verb: string, key: string | undefined, name = key): NomadCall {
    const { noun, path, list } = this.#kind;
    return {
      what: `${verb} the ${noun} '${name}'`,
      path: list && key !== undefined ? `${path}/${encodeURIComponent(key)}` : path,
      query: { namespace: this.#namespace },
      quote: true,
    };
  }
}
