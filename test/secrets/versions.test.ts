import fc from "fast-check";
import { expect, test } from "vitest";
import type { SyncState } from "../../shared/delivery/secret/state/state.ts";
import { withVersionHistory } from "../../shared/delivery/secret/state/replaced.ts";
import type { Delivered } from "../../shared/delivery/secret/write/plan.ts";
import { claimsOf, type Holder } from "../../shared/resources/versions/claims.ts";

/** Versions `n` and `n + 4` of a secret have the same value. */
const valueOf = (version: string) => `${version[0]}${Number(version.slice(1)) % 4}`;
const step = fc.oneof(
  fc.constant("roll" as const),
  fc.record({ name: fc.constantFrom("p", "u"), number: fc.integer({ min: 0, max: 7 }) }),
);

test("a target claims each version that its pods began with, and in the end only those whose value it has", () => {
  const property = fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
    const held: Record<string, string> = { p: "p0", u: "u0" };
    let state: SyncState = { conditions: [] };
    let inPods = new Set(Object.values(held));
    function deliver() {
      const origins = Object.entries(held).map(([name, version]) => ({ key: name, name, version }));
      const digest = Object.values(held).map(valueOf).join();
      const isChanged = !!state.delivered && digest !== state.delivered.digest;
      const delivered = withVersionHistory(state, { origins, digest } as Delivered, {
        vault: "kv",
        deliveredAt: "",
        now: "",
      });
      state = {
        ...state,
        delivered,
        restarts: isChanged ? { serial: 1, owed: [], unrolled: ["api"] } : state.restarts,
      };
      for (const version of Object.values(held)) inPods.add(version);
    }
    function roll() {
      state = { ...state, restarts: undefined };
      inPods = new Set(Object.values(held));
    }
    const claimed = () =>
      claimsOf({ record: { state }, wants: [] } as unknown as Holder).flatMap((claim) =>
        claim.kind === "exact" ? claim.version : [],
      );

    deliver();
    for (const each of steps) {
      if (each === "roll") roll();
      else {
        held[each.name] = each.name + each.number;
        deliver();
      }
      expect(claimed()).toEqual(expect.arrayContaining([...inPods]));
    }
    roll();
    expect(new Set(claimed().map(valueOf))).toEqual(new Set(Object.values(held).map(valueOf)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
