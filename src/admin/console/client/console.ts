// The entry of every page under /admin.
import { CallsPage } from "./calls/page.js";
import { CatalogPage } from "./catalog/page.js";
import { ChangesPage } from "./changes/page.js";
import { LiveFrame } from "./core/frame.js";
import { listenForShortcuts } from "./core/shortcuts.js";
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

listenForShortcuts();
