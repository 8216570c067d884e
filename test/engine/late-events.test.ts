import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { keys } from "../../shared/engine/store/keys.ts";
import { createLatch, setUp } from "./lamps.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());
const pass = (ms: number) => vi.setSystemTime(Date.now() + ms);

async function setUpEvents() {
  const { add, api, store } = await setUp(async () => ({ kind: "done" }));
  const commit = store.commit.bind(store);
  return {
    api,
    /** Makes one event, a second after the last. */
    make: (name: string) => (pass(1000), add([name], "switch")),
    /** Makes an event whose commit waits. Gives the function that lets it through. */
    async makeSlowly(name: string) {
      const [reached, released] = [createLatch(), createLatch()];
      store.commit = async (writes) => {
        if (!writes.some(({ key }) => key.startsWith(keys.events))) return commit(writes);
        store.commit = commit;
        reached.open();
        await released.opened;
        return commit(writes);
      };
      const made = this.make(name);
      await reached.opened;
      return () => (pass(1000), released.open(), made);
    },
  };
}
const namesOf = (events: any[]) => events.map(({ subject }) => subject.split("/").at(-1));

test("a reader that polls from its last event, or from its last poll, gets an event that committed slowly", async () => {
  const events = await setUpEvents();
  await events.make("old");
  const commitSlow = await events.makeSlowly("slow");
  await events.make("quick");
  const seen = await events.api.list("/events");
  expect(namesOf(seen)).toEqual(["old", "quick"]);
  pass(1);
  const polledAt = new Date().toISOString();

  await commitSlow();
  expect(namesOf(await events.api.list(`/events?since=${seen.at(-1).time}&$top=1`))).toEqual(["slow", "quick"]);
  expect(namesOf(await events.api.list(`/events?since=${polledAt}`))).toEqual(["slow"]);
  pass(1);
  expect(await events.api.list(`/events?since=${new Date().toISOString()}`)).toEqual([]);
});

test("an event that commits behind the cursor, between two pages, comes with the next poll", async () => {
  const events = await setUpEvents();
  const start = new Date().toISOString();
  const commitSlow = await events.makeSlowly("slow");
  for (const name of ["first", "second"]) await events.make(name);
  const { value, nextLink } = await events.api.get(`/events?since=${start}&$top=1`);
  await commitSlow();
  await events.make("third");
  const seen = [...value, ...(await events.api.list(nextLink))];
  expect(namesOf(seen)).toEqual(["first", "second"]);
  expect(namesOf(await events.api.list(`/events?since=${seen.at(-1).time}`))).toEqual(["slow", "second", "third"]);
});
