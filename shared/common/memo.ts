type Outcome<Value> = { value: Value } | { error: unknown };

/** Remembers results, and failures too, for as long as their owner is in use. A rotation has many targets for one value. */
export class Memo<Owner extends object, Key, Value> {
  readonly #outcomes = new WeakMap<Owner, Map<Key, Outcome<Value>>>();

  get(owner: Owner, key: Key, compute: () => Value): Value {
    let outcomes = this.#outcomes.get(owner);
    if (!outcomes) this.#outcomes.set(owner, (outcomes = new Map<Key, Outcome<Value>>()));
    let outcome = outcomes.get(key);
    if (!outcome) {
      try {
        outcome = { value: compute() };
      } catch (error) {
        outcome = { error };
      }
      outcomes.set(key, outcome);
    }
    if ("error" in outcome) throw outcome.error;
    return outcome.value;
  }
}
