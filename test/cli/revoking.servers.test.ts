import { expect, inject, test } from "vitest";
import { addWorkloadSite, createWorkload } from "../shaping/support.ts";
import { useWorld } from "../support/use-world.ts";
import { unique, VAULT } from "../support/world.ts";
import { openShell } from "./support.ts";

const [east] = inject("clusters");
const world = useWorld();

test("where --gone says no until the last pod of a partitioned StatefulSet has rolled, and --wait waits for that", async () => {
  const { ok, fails } = await openShell(world);
  const site = await addWorkloadSite(world, east);
  const spec = { replicas: 2, updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 1 } } };
  const set = await createWorkload(east, site.namespace, { kind: "StatefulSet", spec });
  const report = (updatedReplicas: number) => set.reportRolled({ replicas: 2, readyReplicas: 2, updatedReplicas });
  const { name, version } = world.vault.setSecret(unique("db"), "old");
  await site.sync({ mapping: { password: name }, properties: { restart: [set.ref] } });
  const gone = `fleetsync where ${VAULT}/${name} --gone`;
  expect(await ok(`${gone} ${version}`, 2)).toMatch(/not safe to revoke[^]*Held: It holds this version/);
  expect(await fails(`${gone} ${"0".repeat(32)}`)).toContain("no record of delivering");
  expect(await fails(`${gone} ${version} --gone ${version}`)).toContain("one version at a time");
  expect(await fails(`${gone} ""`)).toContain("version must be");

  await world.rotate(name, "new");
  await expect.poll(set.rolls).toBe(1);
  await report(1);
  expect(await ok(`${gone} ${version.slice(0, 8)} --wait --timeout 2s`, 2)).toContain(
    `StatefulSet/${set.ref.name} has not rolled`,
  );
  const waiting = ok(`${gone} ${version} --wait -o json`);
  await report(2);
  expect(JSON.parse(await waiting)).toMatchObject({ version, state: "Retired", warnings: [] });
  const events = (await world.api.call("GET", "/events")).body.value;
  expect(events.filter(({ type }: any) => type.endsWith("VersionRetired"))).toMatchObject([
    { data: { name, version } },
  ]);
});

test("a Secret that Retain has kept counts until it is dismissed by its own place", async () => {
  const { ok, fails } = await openShell(world);
  const site = await addWorkloadSite(world, east);
  const { name, version } = world.vault.setSecret(unique("db"), "old");
  const sync = await site.sync({ mapping: { password: name }, properties: { deletionPolicy: "Retain" } });
  await world.api.delete(sync.id);
  const gone = `fleetsync where ${VAULT}/${name} --gone ${version}`;
  const cluster = site.clusterId.split("/").at(-1);
  expect(await ok(gone, 2)).toMatch(new RegExp(`${cluster} +${site.namespace}/${sync.name} +LeftBehind`));
  expect(await fails(`${gone} --dismiss ${cluster}/elsewhere`)).toContain("Nothing was changed");
  expect(await ok(`${gone} --dismiss ${cluster}/${site.namespace}`)).toContain("is safe to revoke");
  expect(await ok(`${gone} --strict`, 2)).toContain("WorkloadsNotChecked");
  expect(await ok(`fleetsync where ${VAULT}/${name} --versions`)).toMatch(new RegExp(`${version} +Safe to revoke`));
});
