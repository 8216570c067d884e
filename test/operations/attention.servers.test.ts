// The API, the command line and the metrics tell one account.
import { expect, inject, test } from "vitest";
import { SECRET_RULES, WORKLOAD_RULES } from "../../shared/clusters/rbac.ts";
import { ENTRA_SETTINGS, signIn } from "../authorization/support.ts";
import { openShell, yaml } from "../cli/support.ts";
import { useWorld } from "../support/use-world.ts";
import { VAULT } from "../support/world.ts";
import { stagedSecret } from "./staged-secret.ts";
import { scrape } from "./support.ts";

const world = useWorld({ env: ENTRA_SETTINGS });

test("a misspelt workload, a refused rotation and a rollback are each told wherever someone looks", async () => {
  const placement = await stagedSecret(world, inject("clusters"), { rules: [...SECRET_RULES, ...WORKLOAD_RULES] });
  const { id, name, secret, sites } = placement;
  const { env, write, ok, run } = await openShell(world);
  env.FLEETSYNC_SCOPE = world.group;
  const attention = (api = world.api) => api.list("/inventory?kind=attention");
  await placement.approve(1);
  expect(await attention()).toEqual([]);

  const { overrides } = (await world.api.get(id)).properties;
  const manifest = {
    ...{ kind: "Placement", name, location: "westeurope", fleet: name, strategy: "rings", approvalBefore: ["prod"] },
    ...{ namespaces: [sites[0].namespace], overrides },
    secret: { vault: VAULT, data: { password: secret }, restart: [{ kind: "Deployment", name: "apii" }] },
  };
  write("db.yaml", yaml(manifest));
  expect(await ok("fleetsync diff -f db.yaml", 2)).toMatch(/Warning: WorkloadNotFound: .*Deployment\/apii.*checked/);
  const unchecked = /Warning: WorkloadNotFound: .*Deployment\/apii.*nothing was checked/;
  const gate = await ok("fleetsync apply -f db.yaml --force --wait");
  expect(gate).toContain("revision 2: AwaitingApproval");
  expect(gate).toMatch(unchecked);
  expect(await ok(`fleetsync rollout approve ${name}`)).toMatch(unchecked);
  await expect.poll(placement.status).toMatchObject({ state: "Completed" });

  await world.rotate(secret, "early", { notBefore: new Date("2099-01-01") });
  const refused = { severity: "error", category: "rotation", code: "VaultObjectNotYetValid", resourceIds: [id] };
  await expect.poll(attention).toMatchObject([refused, { severity: "warning", code: "WorkloadNotFound" }]);
  const { status, stdout, stderr } = await run("fleetsync status --stale -o json");
  expect([status, JSON.parse(stdout), stderr]).toEqual([2, [], expect.stringContaining("VaultObjectNotYetValid")]);

  const series = (group: string) =>
    `attention_items{severity="error",category="rotation",code="VaultObjectNotYetValid",resource_group="${group}"}`;
  const stranger = await signIn(world, "Reader", world.group.replace(/main$/, "other"));
  expect(await attention(stranger.api)).toEqual([]);
  expect(await attention((await signIn(world, "Reader", id)).api)).toEqual(await attention());
  await expect.poll(() => scrape(world.api)).toMatchObject({ [series("main")]: 1 });
  expect(Object.keys(await scrape(stranger.api)).filter((each) => each.includes("NotYet"))).toEqual([series("")]);

  const fresh = await placement.rotate("second");
  await world.api.call("POST", `${id}/rollback`, {});
  await expect.poll(placement.status).toMatchObject({ state: "RolledBack" });
  const opening = new RegExp(
    `NEEDS ATTENTION.*\\n.*error.* .*RolledBack.*\\n.*\\n  Next: .*fleetsync rollout retry ${name}`,
  );
  const piped = await ok("fleetsync status");
  expect(piped).toMatch(opening);
  expect(piped).toMatch(new RegExp(`Held .*RolledBack: .*${fresh.version}`));
  const onTerminal = await ok('script -qec "fleetsync status" /dev/null').then((text) => text.replaceAll("\r", ""));
  expect(onTerminal).toMatch(opening);
  expect(onTerminal).toContain("2 clusters: 2 Connected.\n1 placement: 1 RolledBack.\n2 secrets: 2 Held.");
  expect(onTerminal).not.toContain("CAUSE");

  const kinds = (await world.api.list("/inventory?kind=attention,cluster&$top=1")).map(({ kind }) => kind);
  expect(kinds.filter((kind) => kind === "attention")).toHaveLength((await attention()).length);
  expect(kinds.slice(-2)).toEqual(["cluster", "cluster"]);
});
