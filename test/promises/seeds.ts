import { InvalidArgumentError } from "commander";

/** A seed or a range of them, from the command line. */
export function parseSeeds(text: string) {
  const [, first, last = first] = /^(\d{1,6})(?:-(\d{1,6}))?$/.exec(text) ?? [];
  if (!(Number(first) <= Number(last))) throw new InvalidArgumentError("Give a whole number, or a range such as 1-20.");
  return Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index);
}
