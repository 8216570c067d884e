import { FleetsyncError } from "../../common/errors.ts";

export interface PageRequest {
  top: number;
  skipToken?: string;
}

export interface Page<Item> {
  items: Item[];
  skipToken?: string;
}

/** Go on after the row `key`; or, with `skip`, inside it, after that many of its items. */
export interface Cursor {
  key: string;
  skip?: number;
  /** When the first page was read, for a list that leaves out what came after. */
  beganAtMs?: number;
}

export function writeCursor({ key, skip = 0, beganAtMs }: Cursor): string {
  return Buffer.from(`${skip} ${key}${beganAtMs ? ` ${beganAtMs}` : ""}`).toString("base64url");
}

/** A token is accepted only for the range that it came from. */
export function readCursor(token: string | undefined, prefix: string): Cursor | undefined {
  if (!token) return undefined;
  const [, skip, key, beganAtMs] =
    /^(\d{1,6}) ([\w!~.-]{1,500})(?: (\d{1,15}))?$/.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (key?.startsWith(prefix)) return { key, skip: Number(skip), beganAtMs: Number(beganAtMs) || undefined };
  throw new FleetsyncError("InvalidSkipToken", {
    problem: "The $skipToken does not belong to this list.",
    remedy: "Follow nextLink unchanged.",
    target: "$skipToken",
  });
}
