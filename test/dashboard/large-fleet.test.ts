import { expect, test } from "vitest";
import { scrape } from "../operations/support.ts";
import { startWorld } from "../support/use-world.ts";
import { button, focusedText, tabTo, useBrowser } from "./browser.ts";
import { storeFleet } from "./stored-fleet.ts";

const open = useBrowser();
const REFUSING = ["edge-5", "edge-6"];
const numbered = (stem: string) => Array.from({ length: 100 }, (_, index) => `${stem}-${index + 1}`);

test("with 100 clusters and 100 secrets it reads little, draws one page, and leads to what failed", async () => {
  const world = await startWorld();
  const denied = { code: "ClusterAccessDenied", message: "It may not patch Secrets. Grant that." };
  await storeFleet(world, {
    ...{ clusters: numbered("edge"), secrets: numbered("secret") },
    problem: (cluster, secret) =>
      REFUSING.includes(cluster) || (cluster === "edge-77" && secret === "secret-88") ? denied : undefined,
  });
  const page = await open(`${world.api.url}/ui/`);
  const sizes: Promise<number>[] = [];
  page.on("requestfinished", (request) => {
    if (request.url().includes("kind=target")) sizes.push(request.sizes().then((size) => size.responseBodySize));
  });
  await page.getByLabel("Access token").fill(world.api.token);
  await page.keyboard.press("Enter");
  // Searching 2,000 cells by role or by text is slow, so this test goes by selectors.
  expect(await page.locator(".tile strong").first().innerText()).toBe("9,799 / 10,000");
  expect(await page.locator(".causes > li").allInnerTexts()).toEqual([expect.stringContaining("201 affected")]);
  expect(await page.locator("th:has(.badge)").allInnerTexts()).toEqual(
    [...REFUSING, "edge-77"].map((name) => expect.stringMatching(`^${name}\\s+Refusing$`)),
  );
  expect((await Promise.all(sizes.slice(0, 11))).reduce((a, b) => a + b)).toBeLessThan(500_000);
  expect(await page.locator(".cell").count()).toBe(2000);

  await tabTo(page, "[role=grid] td");
  for (const key of ["End", "PageDown", "Enter"]) await page.keyboard.press(key);
  expect(await page.locator("dialog h2").innerText()).toBe("secret-20 on edge-100");
  await page.locator("dialog button").click();
  await page.locator("[aria-label='Next secrets']").click();
  await expect.poll(() => page.locator(".pager span").innerText()).toBe("21–40 of 100 secrets");
  expect(await focusedText(page)).toBe("Next");

  expect(page.url()).toMatch(/#\/\?page=2$/);

  // The filter still leaves five pages, and the first of them is shown.
  await page.locator("[type=checkbox]").check();
  await expect.poll(() => page.locator(".pager span").innerText()).toBe("1–20 of 100 secrets");
  await page.getByLabel("Filter by secret or cluster").fill("edge-77");
  await expect
    .poll(() => page.locator("[role=grid]").innerText())
    .toMatch(/^Secret\s+edge-77\s+Refusing\s+secret-88.*Failed/s);
  await page.getByLabel("Filter by secret or cluster").fill("edge-78");
  await page.getByText("Nothing matches.").waitFor();
  await button(page, "Sign out").click();

  expect(await scrape(world.api)).toMatchObject({ 'targets{state="Current"}': 9799, 'targets{state="Failed"}': 201 });
});

test("markup in names and messages stays text on every page", async () => {
  const world = await startWorld();
  const name = `x" onclick='alert(1)' #{{1}} \u202e`;
  const message = '<img src=x onerror="alert(1)"><script>alert(2)</script><a href="javascript:alert(3)">here</a>';
  await storeFleet(world, { clusters: [name], secrets: ["constructor"], problem: () => ({ code: "<b>", message }) });
  const page = await open(`${world.api.url}/ui/`, world.api.token);
  const expectPlain = async (...texts: string[]) => {
    for (const text of texts) await expect.poll(() => page.locator("main").textContent()).toContain(text);
    expect(await page.locator("main :is(img, script, b, [onclick], [href^=javascript])").count()).toBe(0);
  };
  await expectPlain(name, message, "constructor");
  await page.locator(".cell").click();
  await expectPlain(`constructor on ${name}`);
  await page.getByRole("link", { name: "safe to revoke" }).click();
  await expectPlain("Where it is", name, message);
  await page.getByRole("link", { name: "Clusters", exact: true }).click();
  await expectPlain("Reachability", name);
  await page.goto(`${world.api.url}/ui/#/rollouts/${encodeURIComponent(message)}%`);
  await expectPlain("There is no such rollout");
});
