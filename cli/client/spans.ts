// Apart from `times.ts`, whose library `fleetsync --help` should not have to load.

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3600_000, d: 86_400_000, w: 604_800_000 };
const SPAN = /^(?:\d{1,9}[smhdw]){1,5}$/;

/** The length of a span such as `7d` or `2h30m`. Gives nothing for any other text. */
export function spanMs(text: string): number | undefined {
  if (!SPAN.test(text)) return undefined;
  const parts = [...text.matchAll(/(\d+)(\D)/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}
