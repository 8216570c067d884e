import { createHash } from "node:crypto";

export type Random = ReturnType<typeof seeded>;

/** Each actor forks a stream of its own, so that its choices do not depend on how the others were scheduled. */
export function seeded(seed: string) {
  let draws = 0;
  const next = () => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    chance: (probability: number) => next() < probability,
    pick: <Item>(items: readonly Item[]) => items[between(0, items.length - 1)],
    /** Deals every item once before it deals any again, so that a short run meets them all. */
    deck<Item>(items: readonly Item[]) {
      const left: Item[] = [];
      return () => {
        if (left.length === 0) left.push(...items);
        return left.splice(between(0, left.length - 1), 1)[0];
      };
    },
    fork: (name: string) => seeded(`${seed}/${name}`),
  };
}
