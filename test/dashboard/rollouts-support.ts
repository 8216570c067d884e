import { randomUUID } from "node:crypto";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { assign, AUDIENCE } from "../authorization/support.ts";
import type { World } from "../support/world.ts";
import { button } from "./browser.ts";

export const rolloutUrl = (world: World, id: string) => `${world.api.url}/ui/#/rollouts/${encodeURIComponent(id)}`;

export async function tokenOf(world: World, role: string, name: string) {
  const oid = randomUUID();
  await assign(world.api, oid, role, world.group);
  return world.entra.issueToken({ aud: AUDIENCE, oid, name });
}

/** Waits until the element's text has this in it. */
export const shows = (page: Page, selector: string, text: string | RegExp) =>
  expect.poll(() => page.locator(selector).innerText()).toMatch(text);

export const labelled = (label: string) => `[aria-label="${label}"]`;

export const offered = (page: Page) => page.locator(".actions button").allInnerTexts();

export const confirmButton = (page: Page) => page.locator("dialog footer button").last();

/** Presses a button, and gives what its dialog says once it can be confirmed. */
export async function ask(page: Page, label: string) {
  await button(page, label).click();
  await page.locator("dialog footer [aria-disabled=false]").waitFor();
  return page.locator("dialog").innerText();
}

export async function confirm(page: Page) {
  await confirmButton(page).click();
  await page.locator("dialog").waitFor({ state: "detached" });
}

/** Keeps the page's requests of one method from the service, until the function that it gives is called. */
export async function holdRequests(page: Page, method: string) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(/placements/, async (route) => {
    if (route.request().method() === method) await released;
    await route.fallback();
  });
  return release;
}
