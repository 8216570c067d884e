import { linkTo } from "./address.ts";
import type { Row } from "./matrix.ts";

/** The page of one vault secret. */
export function secretLink(vault: string, name: string): string {
  return `#/secrets/${encodeURIComponent(vault)}/${encodeURIComponent(name)}`;
}

export function rowLink({ vault, name, isVaultObject }: Row): string | undefined {
  return vault && isVaultObject ? secretLink(vault, name) : undefined;
}

/** What `secretLink` was given, unless the path is not one that it made. Such names need no decoding. */
export function secretAt(path: string): { vault: string; name: string } | undefined {
  const [, vault, name] = /^#\/secrets\/([\w-]+)\/([\w-]+)$/.exec(path) ?? [];
  return vault && name ? { vault, name } : undefined;
}

export function clusterLink(name: string): string {
  return linkTo("#/clusters", { q: name });
}
