import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { useAddressState, type PageName } from "../data/address.ts";
import { Empty } from "./basics.tsx";

/** The address counts from 1, and may hold anything. */
function usePageIndex(pageName: PageName | undefined): [number, (index: number) => void] {
  const own = useState(0);
  const [text, setText] = useAddressState(pageName ?? "");
  if (!pageName) return own;
  return [/^[1-9]\d*$/.test(text) ? Number(text) - 1 : 0, (index) => setText(index > 0 ? String(index + 1) : "")];
}

/**
 * Only a page is ever drawn, which is what keeps a large fleet quick. `pager` is nothing while all fit on one. With a
 * `pageName` the number is kept in the address, where a changed filter resets it.
 */
export function usePage<Item>(
  items: readonly Item[],
  size: number,
  noun: string,
  pageName?: PageName,
): { shown: Item[]; pager?: VNode } {
  const [asked, setPage] = usePageIndex(pageName);
  const last = Math.max(Math.ceil(items.length / size) - 1, 0);
  const page = Math.min(asked, last);
  const shown = items.slice(page * size, (page + 1) * size);
  // A disabled button would drop the keyboard's focus on reaching the end.
  const turn = (label: string, to: number): VNode => (
    <button
      aria-label={`${label} ${noun}`}
      aria-disabled={to < 0 || to > last}
      onClick={() => setPage(Math.max(0, Math.min(to, last)))}
    >
      {label}
    </button>
  );
  const pager = (
    <div class="pager">
      <span>{`${page * size + 1}–${page * size + shown.length} of ${items.length} ${noun}`}</span>
      {turn("Previous", page - 1)}
      {turn("Next", page + 1)}
    </div>
  );
  return { shown, pager: last > 0 ? pager : undefined };
}

interface TableProps<Item> {
  noun: string;
  items: readonly Item[];
  keyOf: (item: Item) => string | number;
  columns: Record<string, (item: Item) => ComponentChildren>;
  empty: ComponentChildren;
  size?: number;
  pageName?: PageName;
}

export function Table<Item>({ noun, items, keyOf, columns, empty, size = 50, pageName }: TableProps<Item>): VNode {
  const { shown, pager } = usePage(items, size, noun, pageName);
  if (items.length === 0) return <Empty>{empty}</Empty>;
  return (
    <>
      <div class="scroll">
        <table class="list">
          <thead>
            <tr>
              {Object.keys(columns).map((heading) => (
                <th scope="col">{heading}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((item) => (
              <tr key={keyOf(item)}>
                {Object.entries(columns).map(([heading, cell]) => (
                  <td data-label={heading}>{cell(item)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {pager}
    </>
  );
}

export function Named({ name, note }: { name: ComponentChildren; note?: ComponentChildren }): VNode {
  return (
    <div class="named">
      <strong>{name}</strong>
      <small>{note}</small>
    </div>
  );
}
