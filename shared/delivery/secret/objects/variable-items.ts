import { isUtf8 } from "node:buffer";
import { FleetsyncError } from "../../../common/errors.ts";

export const MAX_VARIABLE_BYTES = 65_536;

/** Keys and values together, as Nomad counts them. */
export function variableBytes(items: Record<string, string>): number {
  return Object.entries(items).reduce((sum, [key, value]) => sum + Buffer.byteLength(key + value), 0);
}

/** All that a write must carry: our data, and the items of others. Throws if a Variable cannot hold it. */
export function itemsOf(
  description: string,
  data: ReadonlyMap<string, Buffer>,
  others: readonly [string, string][] = [],
): Record<string, string> {
  const ours = [...data].map(([key, value]): [string, string] => {
    if (isUtf8(value)) return [key, value.toString()];
    throw new FleetsyncError("ValueNotText", {
      problem: `The value for '${key}' is not UTF-8 text, which is all that the ${description} can hold.`,
      remedy: "Sync it as base64, and decode it in the job's template.",
    });
  });
  const items = Object.fromEntries([...others, ...ours]);
  if (Object.keys(items).length === 0) {
    throw new FleetsyncError("VariableEmpty", {
      problem: `The ${description} would have no item, and Nomad needs one.`,
    });
  }
  if (variableBytes(items) <= MAX_VARIABLE_BYTES) return items;
  throw new FleetsyncError("VariableTooLarge", {
    problem: `The keys and values of the ${description} would pass Nomad's limit of ${MAX_VARIABLE_BYTES} bytes.`,
    remedy: "Split them over several Variables.",
  });
}
