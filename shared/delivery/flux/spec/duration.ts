const UNITS_MS = [86_400_000, 3_600_000, 60_000, 1000];
const LONGEST_MS = 7 * 86_400_000;

/** An ISO 8601 duration in days, hours, minutes and seconds. Gives nothing for other text, zero, or over a week. */
export function durationMs(text: string): number | undefined {
  const parts = /^P(?:(\d{1,9})D)?(?:T(?=\d)(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d{1,9})?)S)?)?$/.exec(text);
  const ms = UNITS_MS.reduce((sum, unitMs, index) => sum + Number(parts?.[index + 1] ?? 0) * unitMs, 0);
  return ms > 0 && ms <= LONGEST_MS ? ms : undefined;
}
