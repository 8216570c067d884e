import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Cell, RowHeading, Trouble, type MatrixProps } from "./cell.tsx";
import { usePage } from "./table.tsx";

const ROWS_PER_PAGE = 20;
const COLUMNS_PER_PAGE = 100;

/** Rows and columns to move by. */
const MOVES = new Map<string, [number, number]>([
  ["ArrowUp", [-1, 0]],
  ["ArrowDown", [1, 0]],
  ["ArrowLeft", [0, -1]],
  ["ArrowRight", [0, 1]],
  ["Home", [0, -Infinity]],
  ["End", [0, Infinity]],
  ["PageUp", [-Infinity, 0]],
  ["PageDown", [Infinity, 0]],
]);

const within = (index: number, length: number): number => Math.max(0, Math.min(index, length - 1));

/** One stop for the Tab key. The arrow keys move inside it, and Enter opens a cell. */
export function Grid({ matrix, clusters, onOpen }: MatrixProps): VNode {
  const rows = usePage(matrix.rows, ROWS_PER_PAGE, "secrets", "page");
  const columns = usePage(matrix.columns, COLUMNS_PER_PAGE, "clusters", "clustersPage");
  const [[askedY, askedX], setCursor] = useState<[number, number]>([0, 0]);
  const [atY, atX] = [within(askedY, rows.shown.length), within(askedX, columns.shown.length)];

  function open(y: number, x: number): void {
    const [row, column] = [rows.shown[y], columns.shown[x]];
    setCursor([y, x]);
    if (row && column && row.cells.has(column.id)) onOpen({ row: row.key, clusterId: column.id });
  }

  function onKeyDown(event: KeyboardEvent, body: HTMLTableSectionElement): void {
    // From the focused cell and not from the state, which lags behind keys that repeat.
    const cell = event.target;
    if (!(cell instanceof HTMLTableCellElement)) return;
    const [fromY, fromX] = [(cell.parentElement as HTMLTableRowElement).sectionRowIndex, cell.cellIndex - 1];
    const move = MOVES.get(event.key);
    if (event.altKey || (!move && event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    if (!move) return open(fromY, fromX);
    const [y, x] = [within(fromY + move[0], rows.shown.length), within(fromX + move[1], columns.shown.length)];
    setCursor([y, x]);
    body.rows[y]?.cells[x + 1]?.focus();
  }

  return (
    <>
      <div class="scroll matrix">
        <table role="grid" aria-label="Secrets against clusters">
          <thead>
            <tr>
              <th scope="col">Secret</th>
              {columns.shown.map(({ id, name, group }) => (
                <th key={id} scope="col">
                  <span>{name}</span>
                  {group && <small>{group}</small>}
                  <Trouble cluster={clusters.get(id)} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody onKeyDown={(event) => onKeyDown(event, event.currentTarget)}>
            {rows.shown.map((row, y) => (
              <tr key={row.key}>
                <th scope="row">
                  {/* The keyboard reaches the secret's page from a cell's drawer, so the grid stays one stop. */}
                  <RowHeading row={row} tabIndex={-1} />
                </th>
                {columns.shown.map(({ id }, x) => (
                  <td key={id} tabIndex={y === atY && x === atX ? 0 : -1} onClick={() => open(y, x)}>
                    <Cell holdings={row.cells.get(id) ?? []} newest={row.newest} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.pager}
      {columns.pager}
    </>
  );
}
