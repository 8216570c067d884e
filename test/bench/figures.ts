/** One measured value. Without `atMost` or `under` it is only shown. */
export interface Figure {
  name: string;
  value: number;
  /** Such as "ms", "MB" or "x". None for a count. */
  unit?: string;
  atMost?: number;
  under?: number;
  /** The spread, or the method in a few words. */
  note?: string;
}

export type Row = Figure & { benchmark: string };

/** Written so that a value which is not a number misses its target. */
export function isMissed({ value, atMost, under }: Figure) {
  return (atMost !== undefined && !(value <= atMost)) || (under !== undefined && !(value < under));
}

export function formatAmount(value: number, unit?: string) {
  const digits = value.toLocaleString("en", { maximumFractionDigits: value >= 100 ? 0 : 2 });
  return unit ? `${digits} ${unit}` : digits;
}

function describeTarget({ atMost, under, unit }: Figure) {
  if (atMost !== undefined) return `at most ${formatAmount(atMost, unit)}`;
  return under === undefined ? "" : `under ${formatAmount(under, unit)}`;
}

/** A Markdown table that also reads well in a terminal. */
export function formatTable(rows: Row[]) {
  const header = ["Benchmark", "Figure", "Measured", "Target", "Result", "Note"];
  const body = rows.map((row) => {
    const target = describeTarget(row);
    const result = target && (isMissed(row) ? "MISSED" : "met");
    return [row.benchmark, row.name, formatAmount(row.value, row.unit), target, result, row.note ?? ""];
  });
  const widths = header.map((title, column) => Math.max(title.length, ...body.map((cells) => cells[column].length)));
  return [header, widths.map((width) => "-".repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`)
    .join("\n");
}
