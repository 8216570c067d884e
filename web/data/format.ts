export const DAY_MS = 86_400_000;

const UNITS = [
  ["d", DAY_MS],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;

const collator = new Intl.Collator("en", { numeric: true });

export function byName(a: { name: string }, b: { name: string }): number {
  return collator.compare(a.name, b.name);
}

/** The distance from now in its largest unit, such as `3h`. */
export function span(time: string): string {
  const ms = Math.abs(Date.now() - Date.parse(time));
  const [unit, size] = UNITS.find(([, each]) => ms >= each) ?? ["s", 1000];
  return `${Math.floor(ms / size)}${unit}`;
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function shortVersion(version: string | undefined): string {
  return version?.slice(0, 7) ?? "none";
}

export function lastName(id: string): string {
  return id.slice(id.lastIndexOf("/") + 1);
}

export function groupOf(id: string): string {
  return id.split("/")[4] ?? "";
}

/** `AwaitingApproval` reads as `Awaiting approval`. */
export function words(name: string): string {
  return name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

export function contains(text: string, search: string): boolean {
  return text.toLowerCase().includes(search.trim().toLowerCase());
}
