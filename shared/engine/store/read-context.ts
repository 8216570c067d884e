import type { Logger } from "../../common/log.ts";
import { parseResourceId } from "../../common/resource-id.ts";
import type { Context } from "../contract/context.ts";
import type { Resource } from "../contract/resource.ts";
import type { Core } from "./core.ts";
import { keys } from "./keys.ts";
import { liveRecord, type ResourceRecord, type WatchRow } from "./records.ts";
import { scanAll } from "./rows.ts";
import { unsealSpec } from "./sealed-fields.ts";

export class ReadContext implements Context {
  protected readonly core: Core;
  freshAfter: number;

  constructor(core: Core, freshAfter = performance.now()) {
    this.core = core;
    this.freshAfter = freshAfter;
  }

  get ports(): unknown {
    return this.core.ports;
  }

  get operationTimeoutMs(): number {
    return this.core.operationTimeoutMs;
  }

  get log(): Logger {
    return this.core.log;
  }

  async get<R extends Resource<unknown>>(id: string): Promise<R | undefined> {
    return liveRecord(await this.core.loader.get<ResourceRecord>(keys.resourceOf(id))) as R | undefined;
  }

  async children<R extends Resource<unknown>>(parentId: string, type: string): Promise<R[]> {
    const parent = parseResourceId(parentId);
    const rows = await scanAll<ResourceRecord>(this.core.store, { prefix: keys.collection(type, parent, parent) });
    return rows.flatMap((row) => liveRecord(row) ?? []) as Resource<unknown>[] as R[];
  }

  async referrers(id: string): Promise<string[]> {
    return (await scanAll<string>(this.core.store, { prefix: keys.references(id) })).map((row) => row.value);
  }

  async watchers<R extends Resource<unknown>>(topic: string): Promise<R[]> {
    const watches = await scanAll<WatchRow>(this.core.store, { prefix: keys.watches(topic) });
    const records = await Promise.all(
      watches.map(async ({ value }) => {
        const record = liveRecord(await this.core.loader.get<ResourceRecord>(value.key));
        return record?.uid === value.uid ? [record] : [];
      }),
    );
    return records.flat() as Resource<unknown>[] as R[];
  }

  async parts<Value>(resource: Resource<unknown>, kind: string): Promise<Value[]> {
    const rows = await scanAll<Value>(this.core.store, { prefix: keys.parts(resource.uid, kind) });
    return rows.map((row) => row.value);
  }

  async part<Value>(resource: Resource<unknown>, kind: string, name: string): Promise<Value | undefined> {
    return (await this.core.loader.get<Value>(keys.part(resource.uid, kind, name)))?.value;
  }

  unseal<Spec>(resource: Resource<Spec>): Promise<{ spec: Spec; generated: Record<string, string> }> {
    return unsealSpec(this.core.sealer, resource);
  }

  digest(data: string | Buffer): Promise<string> {
    return this.core.digester.digest(data);
  }

  async verifiedAt(resource: Resource<unknown>): Promise<string | undefined> {
    const { type, place } = resource as ResourceRecord;
    return place && (await this.core.loader.get<string>(keys.verified(type, place)))?.value;
  }
}
