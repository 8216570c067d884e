import type { TokenCredential } from "@azure/core-auth";
import { FleetsyncError } from "../../common/errors.ts";
import { isLoopback } from "../../providers/net/address.ts";

export interface AzureTarget {
  /** An endpoint, or a connection string. */
  target: string;
  /** Called only for an endpoint. */
  credential: () => TokenCredential;
}

/** The fields of a connection string by lower-case name, or nothing when the text is not one. */
export function connectionFields(target: string): Map<string, string> | undefined {
  if (!/^\w+=/.test(target)) return undefined;
  const fields = target.split(";").map((field) => /^\s*(\w+)=(.*)$/s.exec(field));
  return new Map(fields.flatMap((match) => (match?.[1] ? [[match[1].toLowerCase(), match[2]?.trim() ?? ""]] : [])));
}

export function parseUrl(setting: string, text: string): URL {
  if (!URL.canParse(text)) throw invalidSetting(setting, "does not hold a valid URL");
  return new URL(text);
}

/** Whether the URL is plain http, which is allowed only where nothing crosses a network. */
export function checkTransport(setting: string, url: URL): { allowInsecureConnection: boolean } {
  const allowInsecureConnection = url.protocol === "http:" && isLoopback(url);
  if (url.protocol === "https:" || allowInsecureConnection) return { allowInsecureConnection };
  throw invalidSetting(setting, "must use https, as plain http is allowed only on loopback");
}

/** It never quotes the setting, which may hold a key. `problem` continues the sentence. */
export function invalidSetting(setting: string, problem: string): FleetsyncError {
  return new FleetsyncError("InvalidSetting", { problem: `${setting} ${problem}.`, target: setting });
}
