import type { ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { REPLY_LIMITS, ReplyBudget } from "../../shared/providers/net/reply-budget.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { clientsOf, secretList, secretNamed, SECRETS } from "./support.ts";

const MIB = 2 ** 20;
const TOO_LARGE = { code: "ClusterReplyTooLarge", transient: true };
const [read, list] = [`${SECRETS}/db`, SECRETS].map((path) => ({ what: "read", path }));
const queryOf = (url = "") => new URL(url, "http://edge").searchParams;

function* forever<Item>(item: Item) {
  for (;;) yield item;
}
const flood = (response: ServerResponse) =>
  pipeline(Readable.from(forever(Buffer.alloc(65_536, " "))), response).catch(() => undefined);

test.each<[string, (response: ServerResponse) => unknown]>([
  ["has no end", flood],
  ["is a refusal with no end", (response) => flood(response.writeHead(500))],
  ["announces 60 MB", (response) => response.writeHead(200, { "content-length": 60e6 }).flushHeaders()],
  ["is short, and would be huge once parsed", (response) => response.end(`[${"{},".repeat(300_000)}{}]`)],
])("a reply that %s is cut off", async (_, answer) => {
  const { kubernetes, nomad } = await clientsOf((_, response) => void answer(response));
  await expect(kubernetes.find(read)).rejects.toMatchObject(TOO_LARGE);
  await expect(nomad.variables("shop").read("db")).rejects.toMatchObject(TOO_LARGE);
});

test("a reply that drips ends with the call's time, however steadily it comes", async () => {
  const deadlines: (() => void)[] = [];
  const runtime: Runtime = { ...systemRuntime(), setTimer: (_, run) => (deadlines.push(run), { cancel() {} }) };
  let closed!: Promise<unknown>;
  const { kubernetes } = await clientsOf(
    (_, response) => {
      closed = new Promise((resolve) => response.once("close", resolve));
      response.write(" ", () => setImmediate(() => response.write(" ", deadlines[0])));
    },
    { runtime },
  );
  await expect(kubernetes.find(read)).rejects.toMatchObject({ code: "ClusterUnreachable", transient: true });
  await closed;
  expect(deadlines).toHaveLength(1);
});

test.each<[string, (page: number) => string, string, number]>([
  ["repeats its token", () => "again", "ClusterRequestFailed", 2],
  ["goes in a circle", (page) => `token-${page % 3}`, "ClusterRequestFailed", 4],
  ["never ends", (page) => `token-${page}`, "ClusterReplyTooLarge", 100],
])("a list that %s fails, and gives no part of itself", async (_, tokenOf, code, mostPages) => {
  let pages = 0;
  const { kubernetes, nomad } = await clientsOf(({ url }, response) => {
    const next = tokenOf(pages++);
    if (url!.startsWith("/api")) response.end(secretList([secretNamed("db")], next));
    else response.writeHead(200, { "x-nomad-nexttoken": next }).end('[{"Path":"db","ModifyIndex":1}]');
  });
  await expect(kubernetes.list(list)).rejects.toMatchObject({ code, transient: true });
  expect(pages).toBe(mostPages);
  await expect(nomad.variables("shop").list()).rejects.toMatchObject({ code, transient: true });
  expect(pages).toBe(2 * mostPages);
});

test("the pages of one list count together", async () => {
  let pages = 0;
  const items = [secretNamed("db", { annotations: { padding: "x".repeat(7 * MIB) } })];
  const { kubernetes } = await clientsOf((_, response) => response.end(secretList(items, `token-${pages++}`)));
  await expect(kubernetes.list(list)).rejects.toMatchObject(TOO_LARGE);
  expect(pages).toBeLessThan(10);
});

test("a list that is too large for one reply is read in smaller pages", async () => {
  const { kubernetes, nomad } = await clientsOf(({ url }, response) => {
    const query = queryOf(url);
    const token = query.get("continue") ?? query.get("next_token");
    const [name, next] = token ? [token] : ["first", "second"];
    if (Number(query.get("limit") ?? query.get("per_page") ?? Infinity) > 1000) {
      response.writeHead(200, { "content-length": 20e6 }).flushHeaders();
    } else if (query.has("limit")) response.end(secretList([secretNamed(name)], next));
    else response.writeHead(200, next ? { "x-nomad-nexttoken": next } : {}).end(`[{"Path":"${name}","ModifyIndex":1}]`);
  });
  expect(await kubernetes.list(list)).toEqual([secretNamed("first"), secretNamed("second")]);
  expect(await nomad.variables("shop").list()).toMatchObject([{ Path: "first" }, { Path: "second" }]);
});

test("no cluster and no process holds more than its limit, and one that holds little never loses a reply", () => {
  const step = fc.record({ cluster: fc.nat(5), reply: fc.nat(15), bytes: fc.nat(8 * MIB), ends: fc.boolean() });
  const property = fc.property(fc.array(step, { minLength: 100, maxLength: 200 }), (steps) => {
    const budget = new ReplyBudget();
    const accounts = Array.from({ length: 6 }, (_, cluster) => budget.accountFor(`cluster-${cluster}`));
    const held = new Map<string, { cluster: number; bytes: number; reservation: ReturnType<(typeof accounts)[0]> }>();
    budget
      .accountFor("modest")(() => expect.unreachable())
      .grow(MIB);
    for (const { cluster, reply, bytes, ends } of steps) {
      const key = `${cluster} ${reply}`;
      const entry = held.get(key) ?? { cluster, bytes: 0, reservation: accounts[cluster](() => held.delete(key)) };
      held.set(key, entry);
      entry.bytes += bytes;
      entry.reservation.grow(bytes);
      if (ends && held.delete(key)) entry.reservation.release();
      const sum = (entries: (typeof entry)[]) => entries.reduce((total, each) => total + each.bytes, 0);
      const all = [...held.values()];
      expect(sum(all) + MIB).toBeLessThanOrEqual(REPLY_LIMITS.bytesPerProcess);
      expect(sum(all.filter((each) => each.cluster === cluster))).toBeLessThanOrEqual(REPLY_LIMITS.bytesPerCluster);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});
