import { expect, test } from "vitest";
import { ApiClient } from "../support/api-client.ts";
import { ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { assignmentsOn, ENTRA_SETTINGS, signIn } from "./support.ts";

const world = useWorld({ backend: "azure", env: ENTRA_SETTINGS });

test("on every instance, a role comes only once its operation has succeeded, and goes as soon as that is asked", async () => {
  const other = await world.start();
  const owner = world.instances[0].api;
  const { bus } = world.azure!;
  const [first, second] = [await signIn(world), await signIn(world)];
  const assignment = `${assignmentsOn(world.group)}/changing`;
  const roleOf = async ({ api }: typeof first) => {
    const there = new ApiClient(other.url, api.token);
    const allowed = async (method: string) =>
      (await there.call(method, ids.providerClass(world.group, "none"))).status !== 403;
    return (await allowed("DELETE")) ? "Contributor" : (await allowed("GET")) ? "Reader" : "none";
  };
  const roles = () => Promise.all([roleOf(first), roleOf(second)]);

  /** With its message lost, a request stays accepted and not carried out until it is sent again. */
  async function change(principal: typeof first, role: string, meanwhile: string[], afterwards: string[]) {
    const body = { properties: { principalId: principal.id, role } };
    await expect.poll(() => bus.messages("work")).toEqual([]);
    bus.dropNext("work", 100);
    const reply = await owner.call("PUT", assignment, body);
    expect(await roles()).toEqual(meanwhile);
    expect((await owner.operation(reply)).status).toBe("InProgress");
    bus.dropNext("work", 0);
    await owner.put(assignment, body);
    expect(await roles()).toEqual(afterwards);
  }
  await change(first, "Reader", ["none", "none"], ["Reader", "none"]);
  await change(first, "Contributor", ["Reader", "none"], ["Contributor", "none"]);
  await change(first, "Reader", ["Reader", "none"], ["Reader", "none"]);
  await change(second, "Reader", ["none", "none"], ["none", "Reader"]);

  bus.dropNext("work", 100);
  expect((await owner.call("DELETE", assignment)).status).toBe(202);
  expect(await roles()).toEqual(["none", "none"]);
});
