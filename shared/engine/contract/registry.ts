import { FleetsyncError } from "../../common/errors.ts";
import { sameText, type ResourceId, type TypeSpelling } from "../../common/resource-id.ts";
import type { OwnedType, ResourceType } from "./resource-type.ts";

/** The served types, found by name in any case. */
export class Registry {
  readonly all: readonly ResourceType[];
  readonly #byName: Map<string, ResourceType>;
  readonly #owned: Map<string, OwnedType>;

  constructor(types: readonly ResourceType[]) {
    this.all = types;
    this.#byName = new Map(types.map((type) => [type.type.toLowerCase(), type]));
    this.#owned = new Map(
      types.flatMap(({ controller }) => controller?.owns ?? []).map((type) => [type.type.toLowerCase(), type]),
    );
  }

  readonly spelling: TypeSpelling = (name) => this.find(name)?.type;

  find(name: string): ResourceType | undefined {
    return this.#byName.get(name.toLowerCase());
  }

  /** The type of a stored record, which may be one that is owned and not served. */
  ofRecord({ type }: { type: string }): OwnedType | undefined {
    return this.find(type) ?? this.#owned.get(type.toLowerCase());
  }

  /** The type of this name, if it is served under that parent. */
  at(name: string, parent: ResourceId | undefined): ResourceType {
    const type = this.find(name);
    if (type?.api.unsupported) throw new FleetsyncError("FeatureNotSupported", type.api.unsupported);
    if (type && this.#fits(type, parent)) return type;
    throw new FleetsyncError("InvalidResourceType", {
      problem: `The resource type '${name.slice(0, 200)}' is not served${type ? " at this scope" : ""}.`,
      status: 404,
    });
  }

  #fits(type: ResourceType, parent: ResourceId | undefined): boolean {
    if (type.api.extends) return type.api.extends(parent);
    if (!parent) return !isChildType(type);
    const parentType = this.find(parent.type);
    return !!parentType && type.type.startsWith(`${parentType.type}/`) && this.#fits(parentType, parent.parent);
  }
}

export function isChildType({ type }: ResourceType): boolean {
  return type.split("/").length > 2;
}

/** The api-version as the type spells it. */
export function checkApiVersion(served: readonly string[], asked: string | undefined): string {
  const found = served.find((version) => sameText(version, asked));
  if (found) return found;
  throw new FleetsyncError(asked ? "InvalidApiVersionParameter" : "MissingApiVersionParameter", {
    problem: asked ? `The api-version '${asked.slice(0, 40)}' is not served here.` : "The request has no api-version.",
    remedy: `Use ${served.join(" or ")}.`,
    target: "api-version",
  });
}

/** Finds an action or a view by name in any case. */
export function findByName<Member>(
  members: Record<string, Member> | undefined,
  name: string,
): [string, Member] | undefined {
  return Object.entries(members ?? {}).find(([key]) => sameText(key, name));
}
