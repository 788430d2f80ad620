import type { PageUrl, QueryChange } from "../core/page-url.js";
import { h, type Child, type View } from "../core/view.js";

/** A list, with the details of one of its rows beside it. */
export function split(list: Child, details: Child): View {
  return h(
    "div",
    { class: details ? "split open" : "split" },
    h("div", { class: "card list", tabindex: -1 }, list),
    details,
  );
}

/** Opens a row's pane, and takes the focus there. */
export function paneLink(address: PageUrl, change: QueryChange, isOpen: boolean, text: Child): View {
  const onclick = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    address.go(change);
    document.getElementById("pane-title")?.focus();
  };
  return h("a", { class: "name", href: address.with(change), "aria-current": isOpen, onclick }, text);
}

/** `key` tells one row's pane from another's. Closing it returns the focus to the row. */
export function pane(key: string, title: Child, close: () => void, ...content: Child[]): View {
  const onclick = (): void => {
    const link = document.querySelector<HTMLElement>("a.name[aria-current=true]");
    close();
    link?.focus();
  };
  return h(
    "section",
    { key, class: "card pane", "aria-labelledby": "pane-title" },
    h(
      "div",
      { class: "heading" },
      h("h2", { id: "pane-title", tabindex: -1 }, title),
      h("button", { id: "close-pane", onclick }, "Close"),
    ),
    content,
  );
}
