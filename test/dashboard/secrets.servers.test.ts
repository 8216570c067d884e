import { expect, inject, onTestFinished, test } from "vitest";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { addSite } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";
import { focusedText, tabTo, useBrowser } from "./browser.ts";

const [east, west] = inject("clusters");
const open = useBrowser();

test("by keyboard alone: a cluster falls behind while the page is open, its cause is found, and it recovers", async () => {
  const world = await startWorld();
  const proxy = await startClusterProxy(west, inject("tls"));
  onTestFinished(proxy.stop);
  const first = world.vault.setSecret("db", "first").version;
  const sites = [await addSite(world, east), await addSite(world, west, { via: proxy.cluster })];
  for (const site of sites) await site.sync({ mapping: { password: "db" } });
  const page = await open(`${world.api.url}/ui/`, world.api.token);
  const cells = async () => (await page.locator(".cell").allInnerTexts()).map((text) => text.split(/\s+/).slice(0, 2));
  const showing = (...held: [string, string][]) => held.map(([version, state]) => [version.slice(0, 7), state]);
  await expect.poll(cells).toEqual(showing([first, "Current"], [first, "Current"]));

  proxy.refuse();
  const second = (await world.rotate("db", "second")).version;
  await expect.poll(cells).toEqual(showing([second, "Current"], [first, "Stale"]));
  expect(await page.getByRole("region", { name: "Needs attention" }).innerText()).toContain("ClusterUnreachable");
  expect(await page.getByRole("link", { name: "Clusters connected" }).innerText()).toContain("1 unreachable");

  await tabTo(page, "[role=grid] td");
  await page.keyboard.press("ArrowRight");
  expect(await focusedText(page)).toMatch(/Stale \d+[sm]/);
  await page.keyboard.press("Enter");
  const details = await page.getByRole("dialog").innerText();
  for (const fact of [first, "ClusterUnreachable", sites[1].namespace]) expect(details).toContain(fact);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });

  proxy.restore();
  await expect.poll(cells).toEqual(showing([second, "Current"], [second, "Current"]));
  // The focus came back from the dialog, and has stayed through the updates.
  expect(await focusedText(page)).toContain(second.slice(0, 7));
});

test("it shows what expires soon, which cluster is offline, and failures with their remedy", async () => {
  const world = await startWorld();
  const proxy = await startClusterProxy(west, inject("tls"));
  onTestFinished(proxy.stop);
  world.vault.setSecret("api-key", "value", { expiresOn: new Date(Date.now() + 5.5 * 86_400_000) });
  const site = await addSite(world, west, { via: proxy.cluster });
  await site.sync({ mapping: { key: "api-key" } });
  const page = await open(`${world.api.url}/ui/#/events`, world.api.token);
  const row = (text: string) => page.getByRole("row").filter({ hasText: text }).first().innerText();
  await row("Secret near expiry");

  const broken = await site.prepare({ mapping: { key: "absent" } });
  await world.api.attempt("PUT", broken.id, broken.body);
  await page.getByLabel("Only failures").check();
  expect(await row("Secret failed")).toMatch(/VaultObjectNotFound.*Create or recover it/);
  expect(await page.getByText("Write success").count()).toBe(0);

  await page.getByRole("link", { name: "Expiry" }).click();
  expect(await row("api-key")).toMatch(/Soon\s+in 5d/);

  await page.getByRole("link", { name: "Clusters", exact: true }).click();
  expect(await row(west.name)).toMatch(/Connected.*1 \/ 2/s);
  proxy.refuse();
  await world.api.call("PATCH", site.clusterId, { properties: { distribution: "changed" } });
  await expect.poll(() => row(west.name)).toMatch(/Offline\s+ClusterUnreachable/);
});
