import type { Changes } from "../../../api/contract.js";
import { get } from "./api.js";
import { Region } from "./region.js";
import { h } from "./view.js";

/** Counting asks the store about every server, which is more than a badge is worth at each poll. */
const INTERVAL_MS = 15_000;

/** The number beside "Changes" in the navigation. */
export class PendingCount {
  readonly #region = new Region(document.getElementById("changes-count")!);
  #dueAt = 0;

  expire(): void {
    this.#dueAt = 0;
  }

  async update(): Promise<void> {
    if (performance.now() < this.#dueAt) return;
    this.#dueAt = performance.now() + INTERVAL_MS;
    const { pending } = await get<Changes>("changes", { limit: 1 }).catch(() => ({ pending: 0 }));
    this.#region.show(
      pending > 0 && h("span", { class: "count" }, pending, h("span", { class: "unseen" }, " waiting")),
    );
  }
}

/** For a page that does not poll. Only admins have Changes in their navigation. */
export function showPendingCount(): void {
  if (document.getElementById("changes-count")) void new PendingCount().update();
}
