import { randomUUID } from "node:crypto";
import type { Route } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { readSettings } from "../../shared/settings.ts";
import { assign, BARE_CLUSTER, ENTRA_SETTINGS } from "../authorization/support.ts";
import { ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { button, signInWith, useBrowser } from "./browser.ts";

const open = useBrowser();

describe("with a token", () => {
  const world = useWorld();

  test("a wrong one is explained, a right one outlasts a reload, and signing out forgets it", async () => {
    const page = await open(`${world.api.url}/ui`, "wrong");
    await expect.poll(() => page.getByRole("alert").innerText()).toBe("The bearer token is not accepted.");
    expect(await page.locator("input:focus").count()).toBe(1);
    await page.getByLabel("Access token").fill("“curly”");
    await button(page, "Sign in").click();
    await page.getByText("A token is printable ASCII").waitFor();
    expect(await page.locator("input:focus").count()).toBe(1);
    await page.getByLabel("Access token").fill(` Bearer ${world.api.token} `);
    await button(page, "Sign in").click();
    await page.getByText("No secret is placed yet").waitFor();
    await page.reload();
    await button(page, "Sign out").click();
    await page.getByLabel("Access token").waitFor();
    expect(await page.evaluate("JSON.stringify([sessionStorage, localStorage, location.href])")).not.toContain(
      world.api.token,
    );
  });

  test("it follows the system's theme until one is chosen, and remembers the choice", async () => {
    const page = await open(`${world.api.url}/ui/`, world.api.token, { colorScheme: "dark" });
    const background = () => page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
    expect(await background()).toBe("rgb(12, 14, 20)");
    await page.getByLabel("Theme").selectOption("light");
    await page.reload();
    await expect.poll(background).toBe("rgb(245, 246, 249)");
  });

  test("signing out during a load shows no error", async () => {
    const page = await open(`${world.api.url}/ui/`);
    const held: Route[] = [];
    const tokens = new Set<string>();
    page.on(
      "request",
      (request) => request.url().includes("/inventory") && tokens.add(request.headers().authorization),
    );
    await page.route(/kind=(target|cluster)/, (route) => void held.push(route), { times: 2 });
    await signInWith(page, world.api.token);
    await expect.poll(() => held.length).toBe(2);
    expect(await page.getByRole("status").innerText()).not.toBe("Live");
    await button(page, "Sign out").click();
    // A list with a further page, and a token that has lapsed.
    await held[0].fulfill({ json: { value: [], nextLink: `${world.api.url}/inventory?kind=target` } });
    await held[1].fulfill({ status: 401, json: { error: { message: "Too late." } } });
    await held[1]
      .request()
      .response()
      .then((response) => response!.finished());
    await page.getByLabel("Access token").fill(world.api.token);
    expect(await page.getByRole("alert").count()).toBe(0);
    await page.keyboard.press("Enter");
    await page.getByText("No secret is placed yet").waitFor();
    expect([...tokens]).toEqual([`Bearer ${world.api.token}`]);
  });

  test("while requests hang, the page does not call itself live", async () => {
    const page = await open(`${world.api.url}/ui/`);
    await page.clock.install();
    await signInWith(page, world.api.token);
    const status = () => page.getByRole("status").innerText();
    await expect.poll(status).toBe("Live");
    const held = new Promise<Route>((resolve) => void page.route(/kind=cluster/, resolve, { times: 1 }));
    const route = await held;
    await page.clock.runFor(5000);
    await expect.poll(status).toBe("No answer yet");
    await route.continue();
    await expect.poll(status).toBe("Live");
  });

  test("when the service goes away the page says so, and keeps what it knew", async () => {
    await world.api.put(ids.cluster(world.group, "east"), BARE_CLUSTER);
    const page = await open(`${world.api.url}/ui/#/clusters`, world.api.token);
    await page.getByText("east").waitFor();
    await world.stopInstances("SIGKILL");
    await expect.poll(() => page.getByRole("alert").innerText()).toMatch(/does not answer.*out of date/);
    expect(await page.getByRole("status").innerText()).toBe("Not updating");
    expect(await page.getByText("east").count()).toBe(1);
  });
});

describe("with Entra", () => {
  const clientId = randomUUID();
  const world = useWorld({ env: { ...ENTRA_SETTINGS, FLEETSYNC_UI_CLIENT_ID: clientId } });
  beforeAll(() => world.entra.browsers.register(clientId, `${world.api.url}/ui/`));

  async function signInAs(user: typeof world.entra.browsers.user) {
    world.entra.browsers.user = user;
    const page = await open(`${world.api.url}/ui/#/clusters`);
    await button(page, "Sign in with Microsoft Entra").click();
    return page;
  }

  test("it returns to where the user was going, shows their scope alone, and renews the token", async () => {
    const oid = randomUUID();
    await assign(world.api, oid, "Reader", world.group);
    await world.api.put(ids.cluster(world.group, "mine"), BARE_CLUSTER);
    await world.api.put(ids.cluster(`${world.group}-2`, "theirs"), BARE_CLUSTER);
    world.entra.browsers.expiresInSeconds = 30;
    const page = await signInAs({ oid, name: "Zoë Reader" });
    await page.getByText("mine").waitFor();
    expect(await page.locator("body").innerText()).toContain("Zoë Reader");
    expect(await page.locator("body").innerText()).not.toContain("theirs");
    expect(page.url()).toBe(`${world.api.url}/ui/#/clusters`);

    const sent = async () => (await page.waitForRequest(/inventory\?kind=cluster/)).headers().authorization;
    expect(await sent()).not.toBe(await sent());
  });

  test("someone with no role is told whom to ask", async () => {
    const page = await signInAs({ oid: randomUUID() });
    await expect.poll(() => page.getByRole("alert").innerText()).toMatch(/has no role. Ask an Owner/);
  });

  test("a cancelled sign-in says so, and an answer that this tab did not ask for is not used", async () => {
    await (await signInAs(undefined)).getByText("The user declined").waitFor();
    const page = await open(`${world.api.url}/ui/#code=planted&state=guessed`);
    await page.getByText("did not begin in this tab").waitFor();
    expect(page.url()).toBe(`${world.api.url}/ui/`);
  });

  test("the setting needs an audience", () => {
    expect(() => readSettings({ FLEETSYNC_UI_CLIENT_ID: clientId })).toThrow("FLEETSYNC_API_AUDIENCE is required");
  });
});
