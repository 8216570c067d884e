import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { ApiClient } from "../support/api-client.ts";
import { classBody, ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";
import { assign, assignmentsOn, BARE_CLUSTER, ENTRA_SETTINGS, signIn } from "./support.ts";

const world = useWorld({ env: ENTRA_SETTINGS });
const newSubscription = () => `/subscriptions/${randomUUID()}`;
const newGroup = () => `${newSubscription()}/resourceGroups/team`;
const addClass = (group: string, name = unique("class")) =>
  world.api.put(ids.providerClass(group, name), classBody(world, ["db"]));
const statusOf = async (api: ApiClient, method: string, id: string, body?: unknown) =>
  (await api.call(method, id, body)).status;

test("a role on a subscription, a group or a resource covers that and no more, in any letter case", async () => {
  const subscription = newSubscription();
  const [group, sibling] = ["a", "ab"].map((name) => `${subscription}/resourceGroups/${name}`);
  const all = [
    await addClass(group, "c"),
    await addClass(group, "cd"),
    await addClass(sibling),
    await addClass(newGroup()),
  ];
  for (const [index, scope] of [all[0], group, subscription].entries()) {
    const { api, assignment } = await signIn(world, "reader", scope.toUpperCase());
    const statuses = await Promise.all(all.map((id) => statusOf(api, "GET", id)));
    expect(statuses).toEqual(all.map((_, at) => (at <= index ? 200 : 403)));
    expect((await api.get(assignment)).properties).toMatchObject({ role: "Reader", provisioningState: "Succeeded" });
  }
  const counts = await Promise.all([all[0], group, subscription].map((scope) => world.api.list(assignmentsOn(scope))));
  expect(counts.map((listed) => listed.length)).toEqual([1, 2, 3]);
});

test("lists, their links and events show nothing from outside the scope", async () => {
  const subscription = newSubscription();
  const [before, mine, after] = ["hidden-a", "mine", "z-hidden"].map(
    (name) => `${subscription}/resourceGroups/${name}`,
  );
  await Promise.all([before, before, before, after].map((group) => addClass(group)));
  const visible = [await addClass(mine, "one"), await addClass(mine, "two")];
  const { api, assignment } = await signIn(world, "Reader", mine);
  for (const list of [ids.providerClass(subscription, ""), `${subscription}/resources`]) {
    expect((await api.list(`${list}?$top=1`)).map(({ id }) => id)).toEqual(visible);
    const { nextLink } = await api.get(`${list}?$top=1`);
    expect(Buffer.from(new URL(nextLink).searchParams.get("$skipToken")!, "base64url").toString()).not.toContain(
      "hidden",
    );
  }
  expect((await api.events()).map(({ subject }) => subject)).toEqual([...visible, assignment]);
});

test("a resource is not deleted under its assignments, so a later one of its name inherits none", async () => {
  const group = newGroup();
  const id = await addClass(group, "reused");
  const { api, assignment } = await signIn(world, "Contributor", id);
  expect(await world.api.call("DELETE", id)).toMatchObject({ status: 409, text: expect.stringContaining(assignment) });
  await world.api.delete(assignment);
  await world.api.delete(id);
  await expect(assign(world.api, randomUUID(), "Reader", id)).rejects.toThrow("ParentResourceNotFound");
  expect(await statusOf(api, "GET", await addClass(group, "reused"))).toBe(403);
});

test("a Contributor needs the role on what a write, a patch or a delete refers to", async () => {
  const [platform, team] = [newGroup(), newGroup()];
  const hostResourceId = await world.api.put(ids.cluster(platform, "c"), BARE_CLUSTER);
  const location = await world.api.put(ids.location(platform, "shop"), {
    location: "westeurope",
    properties: { hostResourceId, namespace: "shop" },
  });
  const body = { ...classBody(world, ["db"]), extendedLocation: { type: "CustomLocation", name: location } };
  const id = await world.api.put(ids.providerClass(team, "c"), body);
  const { api, id: principal } = await signIn(world, "Contributor", team);
  expect(await api.call("PUT", `${id}2`, body)).toMatchObject({
    status: 403,
    body: { error: { target: "extendedLocation.name" } },
  });
  expect(await statusOf(api, "PATCH", id, { tags: { a: "b" } })).toBe(403);
  expect(await statusOf(api, "DELETE", id)).toBe(403);

  await assign(world.api, principal, "Contributor", location);
  await api.patch(id, { tags: { a: "b" } });
  await api.delete(id);
  expect(await statusOf(api, "PATCH", location, { tags: {} })).toBe(403);
});

test("Owner is global, so it is assigned on a subscription and on nothing smaller", async () => {
  await expect(signIn(world, "Owner", newGroup())).rejects.toThrow("Owner is global");
  const { api, assignment } = await signIn(world, "Owner", newSubscription());
  const id = await api.put(ids.cluster(newGroup(), "c"), BARE_CLUSTER);
  await world.api.delete(assignment);
  expect(await statusOf(api, "GET", id)).toBe(403);
});

test("only assignments can be directly under a subscription, and none can hang on another", async () => {
  expect(await statusOf(world.api, "PUT", ids.cluster(newSubscription(), "c"), BARE_CLUSTER)).toBe(404);
  for (const scope of [newSubscription(), newGroup()]) {
    const { assignment, id } = await signIn(world, "Reader", scope);
    await expect(assign(world.api, id, "Reader", assignment)).rejects.toThrow("404");
  }
  await expect(assign(world.api, "someone@example.com", "Reader", newGroup())).rejects.toThrow(
    "properties.principalId",
  );
});
