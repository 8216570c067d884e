// "Green is true": what the inventory says of each target, against what its cluster and the vault really have.
import type { Violation } from "../../promises/violation.ts";
import { targetName } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";

/** For a lull. While faults are at work, the inventory may be a sweep behind. */
export async function falseColours(sim: Simulation): Promise<Violation[]> {
  const newestOf = (name: string) => sim.history.versions.findLast(({ secret }) => secret === name)!;
  return (await sim.client.inventory({ kind: ["target"] })).flatMap((item) => {
    const site = sim.sites.get(item.clusterName)!;
    const object = { thing: "secret", namespace: item.namespace, name: item.name } as const;
    const values = Object.values(site.read(object) ?? {});
    const isFalse = ({ name, state }: any) =>
      (item.state === "Current" || state === "Current") && !values.includes(newestOf(name).value);
    const message =
      (item.objects.some(isFalse) && "It is shown as Current, and does not hold the vault's newest version.") ||
      (item.state !== "Current" && !item.reason?.message && `It is ${item.state}, and nothing says why.`) ||
      (item.objects.some(({ name, newestVersion }: any) => newestVersion && newestVersion !== newestOf(name).version) &&
        "What is shown as the vault's newest version is not.");
    const about = { resource: item.resourceId.split("/").at(-1), target: targetName(site, object) };
    return message ? { rule: "green" as const, ...about, message } : [];
  });
}
