import type { Page } from "playwright-core";
import { expect, inject, test } from "vitest";
import { ENTRA_SETTINGS, signIn } from "../authorization/support.ts";
import { stagedSecret } from "../operations/staged-secret.ts";
import { useWorld } from "../support/use-world.ts";
import { button, focusedText, tabTo, useBrowser } from "./browser.ts";

const world = useWorld({ env: ENTRA_SETTINGS });
const open = useBrowser();

/** A second version is on the canary, and waits for approval. */
async function atTheGate(token = world.api.token) {
  const staged = await stagedSecret(world, inject("clusters"));
  await staged.approve(1);
  await staged.rotate("second");
  const page = await open(`${world.api.url}/ui/#/rollouts`, token);
  await page.getByRole("link", { name: staged.name }).click();
  await button(page, "Approve prod").waitFor();
  return { ...staged, page };
}

const heading = (page: Page) => page.getByRole("heading", { level: 1 }).innerText();
const stage = (page: Page, name: string) => page.getByLabel(`Stage ${name}`).innerText();

async function confirm(page: Page, label: string) {
  await button(page, label).click();
  await page.getByRole("dialog").getByRole("button", { name: label }).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

test("a rollout is approved by keyboard and then undone, and nothing happens without a confirmation", async () => {
  const { page, held, status } = await atTheGate();
  expect(await stage(page, "canary")).toMatch(/Completed · revision 2/);
  expect(await stage(page, "prod")).toMatch(/Awaiting approval.*revision 1/s);

  await tabTo(page, "main button.primary");
  await page.keyboard.press("Enter");
  await expect.poll(() => focusedText(page)).toBe("Cancel");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect((await status()).approvals).toEqual([]);

  await page.keyboard.press("Enter");
  await page.getByRole("dialog", { name: /^Approve revision 2 of .* for prod/ }).waitFor();
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await expect.poll(() => heading(page)).toContain("Completed");
  expect(await held()).toEqual(["second", "second"]);
  expect(await stage(page, "prod")).toContain("Approved by token");

  await confirm(page, "Roll back");
  await expect.poll(() => heading(page)).toContain("Rolled back");
  expect(await held()).toEqual(["first", "first"]);
});

test("stop, resume and push now", async () => {
  const { page, held, secret } = await atTheGate();
  await confirm(page, "Stop");
  await expect.poll(() => heading(page)).toContain("Stopped");
  await confirm(page, "Resume");
  await expect.poll(() => heading(page)).toContain("Awaiting approval");

  world.vault.setSecret(secret, "after the leak");
  await confirm(page, "Push now");
  await expect.poll(held).toEqual(["after the leak", "after the leak"]);
  await expect.poll(() => page.getByRole("row").filter({ hasText: "Barred" }).count()).toBe(2);
  expect(await button(page, "Restore").count()).toBe(0);
});

test("an approval is for the revision that was read, although a newer one comes while the question is open", async () => {
  const { page, held, rotate } = await atTheGate();
  await button(page, "Approve prod").click();
  await rotate("third");
  await expect.poll(() => stage(page, "canary")).toContain("revision 3");
  await page.getByRole("dialog").getByRole("button", { name: "Approve prod" }).click();
  expect(await page.getByRole("dialog").getByRole("alert").innerText()).toContain("Revision 2 is not awaiting");
  expect(await held()).toEqual(["third", "first"]);
});

test("a Reader can do nothing, and an Approver can only approve", async () => {
  const [reader, approver] = [await signIn(world, "Reader"), await signIn(world, "Approver")];
  const { page: reading, held } = await atTheGate(reader.api.token);
  const enabled = (page: Page) => page.locator("main button:enabled").allInnerTexts();
  expect(await enabled(reading)).toEqual([]);
  await reading.getByText("Your role does not allow").waitFor();

  const approving = await open(reading.url(), approver.api.token);
  await expect.poll(() => enabled(approving)).toEqual(["Approve prod"]);
  await confirm(approving, "Approve prod");
  await expect.poll(held).toEqual(["second", "second"]);
  await expect.poll(() => stage(reading, "prod")).toContain(`Approved by ${approver.id}`);
});
