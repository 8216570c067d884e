import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { checkPromises, checkRun } from "./checks/index.ts";
import { keepText, newHistory, writeKey, type History, type Request } from "../promises/history.ts";

const valueOf = (serial: number) => `0a1b2c3d4e5f6a7b+/&=v${serial}`;
const revision = (serial: number) => ({ revision: serial, write: 1, serial });

/** Builds a history a second at a time: a sync `s` at `east`, and a placement `p` at `east` and, gated, at `west`. */
class Story {
  readonly history: History = { ...newHistory("azure", 1000), startMs: 0 };
  nowMs = 0;

  constructor() {
    const sources = { password: "db" };
    this.history.targets = [
      { name: "east/s", site: "east", resource: "s", sources },
      { name: "east/p", site: "east", resource: "p", sources, stage: "canary" },
      { name: "west/p", site: "west", resource: "p", sources, stage: "prod" },
    ];
    this.history.versions = [1, 2, 3].map((serial) => ({
      secret: "db",
      serial,
      version: "",
      value: valueOf(serial),
      atMs: 0,
    }));
  }

  event(type: string, data: object, subject = "/s") {
    const event = {
      id: `e${this.history.events.length}`,
      type,
      subject,
      time: new Date(this.nowMs).toISOString(),
      data,
    };
    this.history.events.push(event);
    this.history.topic.push(event);
    return this;
  }

  /** A request whose operation succeeds at once. */
  ask(resource: string, verb: Request["verb"], more: Partial<Request> = {}) {
    const operationId = `op${this.history.requests.length}`;
    this.history.requests.push({
      resource,
      verb,
      sentMs: (this.nowMs += 1000),
      outcome: "accepted",
      operationId,
      ...more,
    });
    this.history.operations[operationId] = "Succeeded";
    return this.event(`Microsoft.Resources.Resource${verb === "delete" ? "Delete" : "Write"}Success`, { operationId });
  }

  see(target: string, data?: Record<string, string>) {
    this.history.sightings.push({ target, atMs: (this.nowMs += 1000), data });
    return this;
  }

  holds(target: string, serial: number, write = 1) {
    return this.see(target, { password: valueOf(serial), [writeKey(write)]: valueOf(serial) });
  }

  sweeps(count: number) {
    for (let done = 0; done < count; done++) this.history.listings.push({ site: "east", atMs: (this.nowMs += 1000) });
    return this;
  }

  rollOut(serial: number) {
    return this.holds("east/p", serial)
      .ask("p", "approve", { revision: revision(serial) })
      .holds("west/p", serial);
  }

  with(change: (history: History) => unknown) {
    change(this.history);
    return this;
  }
}

/** All is well, and at the newest version. */
const settled = () =>
  new Story()
    .ask("s", "put", { write: 1 })
    .holds("east/s", 1)
    .holds("east/s", 3)
    .ask("p", "put", { write: 1 })
    .rollOut(1)
    .rollOut(3)
    .with(({ standings }) => {
      standings.s = { exists: true, state: "Ready" };
      standings.p = { exists: true, state: "Completed", newest: revision(3), active: revision(3) };
    });

const deleting = () =>
  settled()
    .ask("s", "delete")
    .with(({ standings }) => (standings.s = { exists: false }));
const deleted = () => deleting().see("east/s");
const standAt1 = ({ standings }: History) => Object.assign(standings.p, { state: "RolledBack", active: revision(1) });
const rolledBack = () =>
  settled()
    .ask("p", "rollback", { revision: revision(1) })
    .holds("east/p", 1)
    .holds("west/p", 1)
    .with(standAt1);
const rulesBroken = ({ history }: Story) => [...new Set(checkPromises(history).map(({ rule }) => rule))].sort();
const life = (mbAt: (step: number) => number) => (history: History) =>
  (history.memory = Array.from({ length: 24 }, (_, step) => ({
    pid: 1,
    atMs: 5000 * (step + 1),
    liveMb: mbAt(step),
    rssMb: 0,
  })));

describe("the checks allow", () => {
  test.each<[string, Story]>([
    ["a run that kept every promise", settled()],
    ["a delete", deleted().sweeps(5)],
    ["a rollback", rolledBack()],
    [
      "a rollback after a member failed",
      settled()
        .event("FleetSync.Rollout.Failed", { rollingBackTo: 1 }, "/p")
        .holds("east/p", 1)
        .holds("west/p", 1)
        .with(standAt1)
        .with(({ events }) => (events.at(-1)!.time = new Date(10_500).toISOString())),
    ],
    ["a late create that the next sweep undoes", deleted().holds("east/s", 1).sweeps(1).see("east/s").sweeps(5)],
    [
      "a late create whose sweep met a fault",
      deleted()
        .holds("east/s", 1)
        .sweeps(3)
        .see("east/s")
        .with(({ faults, listings }) =>
          faults.push({ kind: "kill", startMs: listings[0].atMs, endMs: listings[1].atMs, hits: 1 }),
        ),
    ],
    ["memory that goes up and down", settled().with(life((step) => 50 + 20 * (step % 4)))],
  ])("%s", (_, story) => expect(checkPromises(story.history)).toEqual([]));
});

describe("the checks find", () => {
  test.each<[string, string[], Story]>([
    ["an operation that runs for ever", ["ended"], settled().with((h) => (h.operations.op0 = "InProgress"))],
    ["an accepted operation that is lost", ["ended"], settled().with((h) => delete h.operations.op0)],
    ["a queued request with no end", ["ended"], settled().with((h) => (h.requests[0].requestId = "r"))],
    ["an operation with no event", ["published"], settled().with((h) => h.events.shift())],
    ["an event that misses the topic", ["published"], settled().with((h) => h.topic.shift())],
    ["an end that changes", ["published"], settled().with((h) => (h.operations.op0 = "Canceled"))],
    ["a second end", ["published"], settled().event("Microsoft.Resources.ResourceWriteCancel", { operationId: "op0" })],
    ["an older value", ["older"], settled().holds("east/s", 2).holds("east/s", 3)],
    [
      "an older spec",
      ["older"],
      settled().ask("s", "put", { write: 2 }).holds("east/s", 3, 2).holds("east/s", 3, 1).holds("east/s", 3, 2),
    ],
    [
      "an older value in a new resource",
      ["older"],
      deleted().ask("s", "put", { write: 2 }).holds("east/s", 2, 2).ask("s", "delete").see("east/s"),
    ],
    [
      "a rollback that was refused",
      ["converged", "older"],
      rolledBack().with((h) => (h.requests.at(-1)!.outcome = "refused")),
    ],
    [
      "a rollback to another revision",
      ["older"],
      settled()
        .ask("p", "rollback", { revision: revision(1) })
        .holds("east/p", 2)
        .with(standAt1)
        .ask("p", "rollback", { revision: revision(1) })
        .holds("east/p", 1)
        .holds("west/p", 1),
    ],
    ["an undone value that returns", ["converged", "older"], rolledBack().holds("west/p", 3)],
    ["an empty value", ["emptied"], settled().see("east/s", { password: "", "write-1": "" }).holds("east/s", 3)],
    ["a target with no keys", ["emptied"], settled().see("east/s", {}).holds("east/s", 3)],
    ["a removal that nobody asked for", ["emptied"], settled().see("east/s").holds("east/s", 3)],
    ["a target that outlives its delete", ["stayed"], deleting().sweeps(4).see("east/s")],
    ["a late create that outlasts a sweep", ["stayed"], deleted().holds("east/s", 1).sweeps(3).see("east/s")],
    ["a value that was not approved", ["gate"], settled().with((h) => (h.requests.at(-1)!.outcome = "refused"))],
    ["a value before its approval", ["gate"], settled().with((h) => (h.requests.at(-1)!.sentMs += 5000))],
    ["a value that skipped the canary", ["gate"], settled().with((h) => h.sightings.splice(2, 1))],
    [
      "a value that came to the canary only afterwards",
      ["gate"],
      settled().with((h) => (h.sightings.findLast(({ target }) => target === "east/p")!.atMs += 4000)),
    ],
    [
      "an older spec that is merged in",
      ["emptied"],
      settled()
        .ask("s", "put", { write: 2 })
        .see("east/s", { password: valueOf(3), "write-1": valueOf(3), "write-2": valueOf(3) })
        .holds("east/s", 3, 2),
    ],
    [
      "one key of two emptied",
      ["emptied"],
      settled()
        .see("east/s", { password: valueOf(3), "write-1": "" })
        .holds("east/s", 3),
    ],
    [
      "a target that outlives a delete which told of no end",
      ["stayed"],
      settled()
        .with((h) => h.requests.push({ resource: "s", verb: "delete", sentMs: 10_500, outcome: "accepted" }))
        .sweeps(4)
        .ask("s", "put", { write: 2 })
        .holds("east/s", 3, 2),
    ],
    ["a rollback that is ignored", ["converged"], settled().ask("p", "rollback", { revision: revision(1) })],
    ["a rotation that never arrives", ["converged"], settled().with((h) => h.sightings.splice(1, 1))],
    ["a write that never arrives", ["converged"], settled().ask("s", "put", { write: 2 })],
    ["a spec that gets no revision", ["converged"], settled().ask("p", "put", { write: 2 })],
    ["a rotation that gets no revision", ["converged"], rolledBack().with((h) => (h.standings.p.newest = revision(2)))],
    ["a rollout that is stuck", ["converged"], settled().with((h) => (h.standings.p.state = "Running"))],
    ["a resource that outlives its delete", ["converged"], deleted().with((h) => (h.standings.s.exists = true))],
    ["memory that grows", ["memory"], settled().with(life((step) => 50 + step))],
    ["a 500", ["crash"], settled().with((h) => (h.requests[0].status = 500))],
  ])("%s", (_, rules, story) => expect(rulesBroken(story)).toEqual(rules));

  const value = valueOf(2);
  test.each([
    ["as it is", value],
    ...["", "a", "ab"].map((before) => [`in base64 after ${before.length} bytes`, btoa(`${before}${value}!`)]),
    ["in hex", Buffer.from(value).toString("hex")],
    ["in a URL", new URLSearchParams({ value }).toString()],
    ["as a buffer's JSON", JSON.stringify(Buffer.from(value))],
    ["as a short hash", createHash("sha256").update(value).digest("hex").slice(0, 16)],
    ["as a hash of its base64", createHash("md5").update(btoa(value)).digest("base64")],
    ["that is a credential", "Bearer the-cluster-token"],
    ["that is an access token", `${btoa('{"alg":"RS256"}')}.${btoa('{"aud":"vault"}')}.signature`],
  ])("a secret %s", (_, text) => {
    const story = settled().with((history) => {
      history.credentials.token = "the-cluster-token";
      keepText(history, "rows", `{"note":"${text}"}`);
    });
    expect(rulesBroken(story)).toEqual(["leak"]);
  });

  test("a run that did nothing, or whose fault met nothing", () => {
    const history = newHistory("sqlite", 1000);
    history.faults.push({ kind: "cutOff", startMs: 0, endMs: 1, hits: 0 });
    expect(checkRun(history, ["cutOff"]).map(({ message }) => message)).toEqual(
      expect.arrayContaining(["The run had no writes.", "The run had no cutOff.", "Nothing was kept of the log."]),
    );
  });
});
