import { describe, expect, test } from "vitest";
import { newHistory, type History } from "../promises/history.ts";
import { deleted, FAULTLESS, revision, rolledBack, settled, type Story } from "../promises/story.ts";
import { checkPromises, checkRun } from "./checks/index.ts";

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
    ...FAULTLESS,
    ["memory that goes up and down", settled().with(life((step) => 50 + 20 * (step % 4)))],
  ])("%s", (_, story) => expect(checkPromises(story.history)).toEqual([]));
});

describe("the checks find", () => {
  test.each<[string, string[], Story]>([
    [
      "a rollback that was refused",
      ["converged", "older"],
      rolledBack().with((h) => (h.requests.at(-1)!.outcome = "refused")),
    ],
    ["an undone value that returns", ["converged", "older"], rolledBack().holds("west/p", 3)],
    ["a rollback that is ignored", ["converged"], settled().ask("p", "rollback", { revision: revision(1) })],
    ["a rotation that never arrives", ["converged"], settled().with((h) => h.sightings.splice(1, 1))],
    ["a write that never arrives", ["converged"], settled().ask("s", "put", { write: 2 })],
    ["a spec that gets no revision", ["converged"], settled().ask("p", "put", { write: 2 })],
    ["a rotation that gets no revision", ["converged"], rolledBack().with((h) => (h.standings.p.newest = revision(2)))],
    ["a rollout that is stuck", ["converged"], settled().with((h) => (h.standings.p.state = "Running"))],
    ["a resource that outlives its delete", ["converged"], deleted().with((h) => (h.standings.s.exists = true))],
    ["memory that grows", ["memory"], settled().with(life((step) => 50 + step))],
  ])("%s", (_, rules, story) => expect(rulesBroken(story)).toEqual(rules));

  test("a run that did nothing, or whose fault met nothing", () => {
    const history = newHistory("sqlite", 1000);
    history.faults.push({ kind: "cutOff", startMs: 0, endMs: 1, hits: 0 });
    expect(checkRun(history, ["cutOff"]).map(({ message }) => message)).toEqual(
      expect.arrayContaining(["The run had no writes.", "The run had no cutOff.", "Nothing was kept of the log."]),
    );
  });
});
