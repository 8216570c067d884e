import { linkTo } from "../data/address.ts";
import type { Fleet } from "../data/fleet.ts";
import { clusterLink, secretLink } from "../data/links.ts";
import { worseFirst } from "../data/matrix.ts";
import { rolloutLink } from "./rollout-card.tsx";

export interface Destination {
  kind: "Cluster" | "Rollout" | "Secret" | "Delivery";
  name: string;
  href: string;
}

/** The page that shows each resource, by its id in lower case. A sync leads to the secret of which it is furthest behind. */
export function destinationsIn({ clusters, rollouts, targets, deliveries }: Fleet): Map<string, Destination> {
  const found = new Map<string, Destination>();
  const add = (id: string, kind: Destination["kind"], name: string, href: string): void => {
    if (!found.has(id.toLowerCase())) found.set(id.toLowerCase(), { kind, name, href });
  };
  for (const { id, name } of clusters) add(id, "Cluster", name, clusterLink(name));
  for (const { id, name } of rollouts) add(id, "Rollout", name, rolloutLink(id));
  for (const { resourceId, name } of deliveries) add(resourceId, "Delivery", name, linkTo("#/deliveries", { q: name }));
  for (const { resourceId, vault, name, objects } of targets) {
    const [object] = objects.toSorted(worseFirst);
    if (vault && object) add(resourceId, "Secret", object.name, secretLink(vault, object.name));
    else add(resourceId, "Secret", name, linkTo("#/", { q: name }));
  }
  return found;
}
