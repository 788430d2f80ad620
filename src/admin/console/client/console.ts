// The entry of every page under /admin.
import { CallsPage } from "./calls/page.js";
import { CatalogPage } from "./catalog/page.js";
import { ChangesPage } from "./changes/page.js";
import { LiveFrame } from "./core/frame.js";
import { HomesPage } from "./homes/page.js";
import { UpstreamsPage } from "./upstreams/page.js";
import { UsagePage } from "./usage/page.js";

const PAGES = {
  upstreams: UpstreamsPage,
  catalog: CatalogPage,
  calls: CallsPage,
  usage: UsagePage,
  changes: ChangesPage,
  homes: HomesPage,
};

const root = document.getElementById("console")!;
new LiveFrame(root, (frame) => new PAGES[root.dataset.page as keyof typeof PAGES](frame)).start();

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey) return;
  if ((event.target as Element).matches("input, textarea, select")) return;
  if (event.key === "Escape" && !document.querySelector(".pane [aria-busy=true]"))
    document.getElementById("close-pane")?.click();
  if (event.key !== "/") return;
  event.preventDefault();
  document.querySelector<HTMLElement>("[type=search]")?.focus();
});
