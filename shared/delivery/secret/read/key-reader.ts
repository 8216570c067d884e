import { groupBy } from "../../../common/collections.ts";
import { FleetsyncError } from "../../../common/errors.ts";
import type { VaultObject } from "../../../providers/key-vault/api.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import { readSource } from "./history.ts";
import type { ClassObject } from "../shape/class-objects.ts";
import type { Origin, Recipe } from "./recipe.ts";
import { halfOf, renderValue } from "../shape/render.ts";
import type { Source } from "../shape/sources.ts";
import { objectsIn, OutputBudget, renderTemplate, type Template } from "../shape/templates.ts";
import { checkValidNow, datesOf } from "../shape/validity.ts";
import { describeObject } from "../shape/values.ts";
import { permitRead } from "./vault-access.ts";

export interface KeyValue {
  key: string;
  value: Buffer;
  origins: Origin[];
}

/** Makes single keys of one Secret from what the vault holds now or, with `asDelivered`, from what was delivered. */
export class KeyReader {
  readonly #recipe: Recipe;
  readonly #context: ResourceContext;
  readonly #asDelivered: boolean;
  readonly #deliveredByObject: Map<string, Origin[]>;
  readonly #deliveredKeys: Set<string>;
  readonly #budget = new OutputBudget();

  constructor(recipe: Recipe, context: ResourceContext, delivered: readonly Origin[], asDelivered: boolean) {
    this.#recipe = recipe;
    this.#context = context;
    this.#asDelivered = asDelivered;
    this.#deliveredByObject = groupBy(delivered, identify);
    this.#deliveredKeys = new Set(delivered.map(({ key }) => key));
  }

  async mapped(key: string, source: Source): Promise<KeyValue> {
    return this.render(key, source, await this.fetch(key, source));
  }

  async templated(template: Template): Promise<KeyValue> {
    const { key } = template;
    const read = async (object: ClassObject): Promise<[ClassObject, KeyValue & { subject: string }]> => {
      const source = { object, index: 0 };
      const fetched = await this.fetch(key, source);
      // The template, and not the Secret's type, says what the key is to hold.
      return [object, { ...(await this.render(key, source, fetched, "Opaque")), subject: describeObject(fetched) }];
    };
    const inputs = new Map(await Promise.all(objectsIn(template).map(read)));
    const valueOf = (object: ClassObject): { bytes: Buffer; subject: string } => {
      const input = inputs.get(object);
      if (input) return { bytes: input.value, subject: input.subject };
      throw new FleetsyncError("InternalServerError", { problem: `'${object.name}' was not read.`, status: 500 });
    };
    const origins = [...inputs.values()].flatMap((input) => input.origins);
    return { key, value: renderTemplate(template, valueOf, this.#budget), origins };
  }

  async fetch(key: string, source: Source): Promise<VaultObject> {
    const { access, pinned } = this.#recipe;
    const { vaults } = this.#context.ports;
    const { object } = source;
    const read = await permitRead(access, object, this.#context);
    if (pinned) {
      if (object.version) return vaults.getPinned(read, object.version, pinned.sinceMs);
      // To read the newest instead would take it past every stage.
      const problem = `The pinned revision has no version of '${access.vault}/${object.name}'.`;
      throw new FleetsyncError("RevisionLacksObject", { problem, remedy: "Once it can be read, the next one will." });
    }
    const former = this.#asDelivered && !(object.version && source.index === 0);
    const version = former ? this.#deliveredOf(object).find((origin) => origin.key === key)?.version : undefined;
    if (version) return vaults.get(read, version);
    const knownVersions = this.#historyOf(object);
    return readSource(vaults, { ...read, knownVersions }, source, knownVersions);
  }

  async render(
    key: string,
    source: Source,
    fetched: VaultObject,
    secretType = this.#recipe.secretType,
  ): Promise<KeyValue> {
    const { runtime } = this.#context;
    const { object, index } = source;
    const { version } = fetched;
    const value = await renderValue(runtime, source, fetched, { key, secretType });
    const dates = await datesOf(runtime, fetched, object, halfOf(source, { key, secretType }) !== undefined);
    const replaces = this.#deliveredKeys.has(key) && !this.#historyOf(object).includes(version);
    if (replaces && !this.#recipe.pinned) checkValidNow(fetched, dates, runtime.nowMs());
    const valueDigest = await valueDigestOf(fetched, this.#context);
    const origin = {
      key,
      type: object.type,
      name: object.name,
      version,
      valueDigest,
      index: index || undefined,
      ...dates,
    };
    return { key, value, origins: [origin] };
  }

  #deliveredOf(object: ClassObject): Origin[] {
    return this.#deliveredByObject.get(identify(object)) ?? [];
  }

  /** Newest first. */
  #historyOf(object: ClassObject): string[] {
    return this.#deliveredOf(object)
      .toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0))
      .map((origin) => origin.version);
  }
}

function identify({ type, name }: Pick<Origin, "type" | "name">): string {
  return `${type} ${name.toLowerCase()}`;
}

/** Every key stores one, and it has only to tell the versions of one secret apart. */
const VALUE_DIGEST_LENGTH = 12;
/** A rotation's targets share one read, and so one digest. */
const valueDigests = new WeakMap<VaultObject, string>();

async function valueDigestOf(fetched: VaultObject, context: ResourceContext): Promise<string> {
  const known = valueDigests.get(fetched);
  if (known) return known;
  const text = `the value of ${fetched.name.toLowerCase()}\n${fetched.value.reveal()}`;
  const digest = (await context.digest(text)).slice(0, VALUE_DIGEST_LENGTH);
  valueDigests.set(fetched, digest);
  return digest;
}
