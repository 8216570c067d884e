import { inspect } from "node:util";

const REDACTED = "[redacted]";

/** A secret value on its way from the vault to a target. Printing or serialising it shows nothing. */
export class Sensitive<T> {
  readonly #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  reveal(): T {
    return this.#value;
  }

  toString(): string {
    return REDACTED;
  }

  toJSON(): string {
    return REDACTED;
  }

  [inspect.custom](): string {
    return REDACTED;
  }
}
