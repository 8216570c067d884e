// Each allowance has a history that needs it, and one just outside it.
import { describe, expect, test } from "vitest";
import type { History, Request, Target } from "./history.ts";
import { revision, rolledBack, rulesBroken, settled, Story, valueOf } from "./story.ts";
import type { Rule } from "./violation.ts";

function allows(what: string, rule: Rule, inside: Story, outside: Story) {
  test(what, () => expect([rulesBroken(inside), rulesBroken(outside)]).toEqual([[], [rule]]));
}

const canaryIs = (change: Partial<Target>) => (history: History) => Object.assign(history.targets[1], change);
const back = (story: Story) => story.holds("east/p", 1);
const optionalCanary = () => settled().with(canaryIs({ isOptional: true }));

/** The second spec, which no cluster holds yet. */
const SECOND_SPEC = { revision: 4, write: 2, serial: 3 };
const edited = (story = settled(), more: Partial<Request> = {}) => story.ask("p", "put", { write: 2, ...more });
const pastCanary = (more?: Partial<Request>) => edited(settled(), more).holds("east/p", 3, 2);
const approvedUntried = (story: Story) =>
  edited(story).ask("p", "approve", { revision: SECOND_SPEC }).holds("west/p", 3, 2);

describe("a target may be removed", () => {
  for (const verb of ["leave", "deselect"] as const) {
    const moved = () => settled().move(verb, "west");
    allows(`after a ${verb}, until the next calm`, "emptied", moved().see("west/p"), moved().calm().see("west/p"));
  }
  const eastLeft = () => settled().move("leave", "east");
  allows("at the member that left, and no other", "emptied", eastLeft().see("east/p"), eastLeft().see("west/p"));
  allows("if it is a placement's, and not a sync's", "emptied", eastLeft().see("east/p"), eastLeft().see("east/s"));
  allows(
    "after the leave, and not before",
    "emptied",
    eastLeft().see("east/p"),
    settled().see("east/p").move("leave", "east"),
  );
  allows(
    "by a leave, and not by a regroup",
    "emptied",
    eastLeft().see("east/p"),
    settled().move("regroup", "east", "canary").see("east/p"),
  );
  allows("if it is optional", "emptied", optionalCanary().see("east/p"), optionalCanary().see("west/p"));
});

describe("a target may outlast a delete that succeeded", () => {
  const released = () => settled().move("leave", "east").see("east/p");
  const outlasts = (story: Story) => story.holds("east/p", 3).ask("p", "delete").see("west/p");
  allows("if a late write made it after its member left", "stayed", outlasts(released()), outlasts(released().calm()));
});

describe("a target may go back", () => {
  const moved = (verb: Parameters<Story["move"]>[0]) => settled().move(verb, "east", "canary");
  for (const verb of ["join", "regroup", "leave", "select", "deselect"] as const) {
    allows(`after a ${verb}, until the next calm`, "older", back(moved(verb)), back(moved(verb).calm()));
  }
  allows("after a regroup, and not after a relabel", "older", back(moved("regroup")), back(moved("relabel")));
  allows("if it is optional and made anew", "older", back(optionalCanary().see("east/p")), back(optionalCanary()));

  const middle = () => settled().with(canaryIs({ stage: "middle" }));
  const reordered = (story: Story) => back(story.move("editStrategy").calm());
  allows(
    "at any time after an edit of the strategy",
    "older",
    reordered(middle()),
    back(middle()).move("editStrategy"),
  );
  allows("after that edit only in the middle group", "older", reordered(middle()), reordered(settled()));

  const pushed = (serial: number) => rolledBack().ask("p", "pushNow", { revision: revision(serial) });
  allows("to what was undone, if that is pushed", "older", pushed(3).holds("east/p", 3), pushed(2).holds("east/p", 3));
});

describe("an automatic rollback may go to a revision that no request names", () => {
  const rolledBackWith = (recorded: Partial<History["revisions"][number]>) =>
    back(
      new Story()
        .ask("p", "put", { write: 1 })
        .with(({ revisions }) => revisions.push({ ...revision(1), resource: "p", atMs: 1000, ...recorded }))
        .holds("east/p", 1)
        .holds("east/p", 3)
        .event("FleetSync.Rollout.Failed", { rollingBackTo: 1 }, "/p"),
    );
  allows("if it has that number", "older", rolledBackWith({}), rolledBackWith({ revision: 2 }));
  allows("if it has that value", "older", rolledBackWith({}), rolledBackWith({ serial: 2 }));
  allows("if it is of that placement", "older", rolledBackWith({}), rolledBackWith({ resource: "q" }));
  allows("if it was recorded by then", "older", rolledBackWith({ atMs: 3000 }), rolledBackWith({ atMs: 3001 }));
});

describe("another tool may", () => {
  const cases: [string, Rule, Record<string, string>?][] = [
    ["remove a target", "emptied"],
    ["empty it", "emptied", { password: "" }],
    ["put an older value there", "older", { password: valueOf(1), "write-1": valueOf(1) }],
  ];
  for (const [what, rule, data] of cases) {
    allows(what, rule, settled().anotherToolLeaves("east/s", data), settled().see("east/s", data));
  }
  const removed = () => settled().anotherToolLeaves("east/s");
  allows(
    "not excuse a repair with an older value",
    "older",
    removed().holds("east/s", 3),
    removed().holds("east/s", 2),
  );
});

describe("production may hold what nobody approved", () => {
  const arrives = (story: Story) => story.holds("west/p", 3, 2);
  for (const verb of ["skip", "pushNow"] as const) {
    const opened = (more: Partial<Request> = {}) =>
      arrives(pastCanary().ask("p", verb, { revision: SECOND_SPEC, ...more }));
    allows(`after a ${verb} of that revision`, "gate", opened(), opened({ revision: revision(3) }));
    allows(
      `after a ${verb} that may have taken effect`,
      "gate",
      opened({ outcome: "unknown" }),
      opened({ outcome: "refused" }),
    );
    allows(
      `after a ${verb}, and not before`,
      "gate",
      opened(),
      arrives(pastCanary()).ask("p", verb, { revision: SECOND_SPEC }),
    );
  }

  const ungated = () => pastCanary({ isUngated: true });
  allows("if its spec has no gate", "gate", arrives(ungated()), arrives(pastCanary()));
  allows(
    "of that spec, and not of the next",
    "gate",
    arrives(ungated()),
    ungated().ask("p", "put", { write: 3 }).holds("east/p", 3, 3).holds("west/p", 3, 3),
  );
  allows(
    "with no gate, but only after the canary",
    "gate",
    arrives(ungated()),
    arrives(edited(settled(), { isUngated: true })),
  );

  for (const verb of ["join", "regroup"] as const) {
    const moved = (stage: Target["stage"]) => pastCanary().move(verb, "west", stage);
    allows(`after a ${verb}, until the next calm`, "gate", arrives(moved("prod")), arrives(moved("prod").calm()));
    allows(
      `once a ${verb} has made it a canary`,
      "gate",
      arrives(moved("canary").calm()),
      arrives(moved("prod").calm()),
    );
  }
  const damaged = () =>
    arrives(pastCanary().move("regroup", "west", "prod"))
      .calm()
      .anotherToolLeaves("west/p");
  allows(
    "as a repair of what it came with",
    "gate",
    arrives(damaged()),
    damaged().holds("east/p", 3, 3).holds("west/p", 3, 3),
  );
});

describe("production may hold what no canary has had", () => {
  const pushed = (serial: number) => settled().ask("p", "pushNow", { revision: { ...SECOND_SPEC, serial } });
  allows("if that was pushed", "gate", approvedUntried(pushed(3)), approvedUntried(pushed(2)));

  const skipped = (outcome: Request["outcome"]) => settled().ask("p", "skip", { outcome });
  allows("after a skip", "gate", approvedUntried(skipped("accepted")), approvedUntried(skipped("refused")));

  for (const verb of ["leave", "regroup", "deselect"] as const) {
    const moved = (site: string) => approvedUntried(settled().move(verb, site, "prod").calm());
    allows(`after a ${verb} of the only canary`, "gate", moved("east"), moved("west"));
  }
  allows("if the only canary is optional", "gate", approvedUntried(optionalCanary()), approvedUntried(settled()));
});
