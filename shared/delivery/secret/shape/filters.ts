// The filters of a template's placeholder, as in `{{ name | base64 }}`.

import { isUtf8 } from "node:buffer";
import { FleetsyncError } from "../../../common/errors.ts";
import type { Piece } from "./property.ts";

/** `subject` names the value in an error. */
type Filter = (piece: Piece, subject: string) => string;

export const FILTERS = {
  json: (piece, subject) => (piece.isJson ? piece.bytes.toString() : JSON.stringify(asText(piece, subject))),
  base64: ({ bytes }) => bytes.toString("base64"),
  // All but RFC 3986's unreserved characters, so the result is safe in any part of a URL.
  urlencode: ({ bytes }) => bytes.toString("latin1").replace(/[^\w.~-]/g, percentEncoded),
  trim: (piece, subject) => asText(piece, subject).trim(),
} satisfies Record<string, Filter>;

export type FilterName = keyof typeof FILTERS;

export function isFilter(name: string): name is FilterName {
  return Object.hasOwn(FILTERS, name);
}

function percentEncoded(byte: string): string {
  return `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
}

/** Throws for bytes that are not UTF-8, which `toString` would silently replace. */
function asText({ bytes }: Piece, subject: string): string {
  if (isUtf8(bytes)) return bytes.toString();
  throw new FleetsyncError("InvalidSecretEncoding", {
    problem: `${subject} is not UTF-8 text, which the filters json and trim need.`,
    remedy: "Put the filter base64 first.",
  });
}
