import type { PageUrl } from "../core/page-url.js";
import { h, type Child, type Props, type View } from "../core/view.js";
import { button } from "./controls.js";
import { count } from "./format.js";

/** However large the fleet, this many rows are drawn. */
export const PAGE_SIZE = 50;

export interface Column<T> {
  readonly title: string;
  /** `number` aligns right, `fills` takes the spare width, and `minor` gives way when there is little. */
  readonly class?: string;
  readonly cell: (row: T) => Child;
}

export function table<T>(
  label: string,
  columns: readonly Column<T>[],
  rows: readonly T[],
  propsOf: (row: T) => Props,
): View {
  const head = columns.map((column) => h("th", { scope: "col", class: column.class }, column.title));
  const cells = (row: T): Child =>
    columns.map((column) => h("td", { class: column.class }, column.cell(row)));
  const body = rows.map((row) => h("tr", propsOf(row), cells(row)));
  return h(
    "div",
    { class: "table" },
    h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/** After a turn of the page, the eye and the keyboard begin again at the first row. */
export function toTopOfList(): void {
  document.querySelector<HTMLElement>(".list[tabindex]")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

export function pager(address: PageUrl, total: number, size = PAGE_SIZE): Child {
  const { offset } = address;
  if (total <= size && offset === 0) return undefined;
  const go = (to: number): void => {
    address.go({ offset: to > 0 ? String(to) : "" });
    toTopOfList();
  };
  const range = offset < total ? `${count(offset + 1)}–${count(Math.min(offset + size, total))}` : "None";
  return h(
    "nav",
    { class: "pager", "aria-label": "Paging" },
    h("span", { class: "muted" }, `${range} of ${count(total)}`),
    button("Previous", offset > 0, () => go(Math.min(offset, total) - size)),
    button("Next", offset + size < total, () => go(offset + size)),
  );
}
