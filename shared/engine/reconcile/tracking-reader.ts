import { sameJson } from "../../common/json.ts";
import type { ReliedOn } from "../contract/context.ts";
import type { Resource } from "../contract/resource.ts";
import { RecordReader } from "../store/read-context.ts";

/** Reads for one pass, and remembers what the pass relies on, so that it can be looked at again before a write. */
export class TrackingReader extends RecordReader {
  readonly #checks: (() => Promise<boolean>)[] = [];
  readonly #trackedIds = new Set<string>();

  override async get<R extends Resource<unknown>>(id: string, reliedOn?: ReliedOn<R>): Promise<R | undefined> {
    const read = (): Promise<R | undefined> => super.get<R>(id);
    const resource = await read();
    if (!this.#trackedIds.has(id)) this.#track(resource, read, intentOf);
    this.#trackedIds.add(id);
    if (reliedOn) this.#track(resource, read, reliedOn);
    return resource;
  }

  override async part<Value>(
    resource: Resource<unknown>,
    kind: string,
    name: string,
    reliedOn?: ReliedOn<Value>,
  ): Promise<Value | undefined> {
    const read = (): Promise<Value | undefined> => super.part<Value>(resource, kind, name);
    const value = await read();
    if (reliedOn) this.#track(value, read, reliedOn);
    return value;
  }

  async isUnchanged(): Promise<boolean> {
    return (await Promise.all(this.#checks.map((check) => check()))).every(Boolean);
  }

  #track<Stored>(seen: Stored | undefined, read: () => Promise<Stored | undefined>, reliedOn: ReliedOn<Stored>): void {
    const before = reliedOn(seen);
    this.#checks.push(async () => sameJson(reliedOn(await read()), before));
  }
}

function intentOf(resource: Resource<unknown> | undefined): string {
  return resource ? `${resource.uid} ${resource.generation}` : "absent";
}
