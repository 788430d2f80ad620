import type { ActionResponse, StatusResponse } from "../../../api/contract.js";
import { gatewayBanners, outageBanner } from "../components/banners.js";
import { actionButton, banner } from "../components/controls.js";
import { visible } from "../components/visible.js";
import { PageUrl } from "./page-url.js";
import { explain, get, post } from "./api.js";
import type { Frame, Page } from "./page.js";
import { PendingCount } from "./pending-count.js";
import { Poller } from "./poller.js";
import { Region } from "./region.js";
import { h, type Child } from "./view.js";

const REPORT_MS = 8000;

/** Keeps one page current, and says so when it cannot. */
export class LiveFrame implements Frame {
  readonly address = new PageUrl(() => this.#refresh());
  isLive = false;
  isActing = false;
  readonly #poller = new Poller(() => this.#poll());
  readonly #region: Region;
  readonly #pendingCount = new PendingCount();
  readonly #page: Page;
  #status: StatusResponse | undefined;
  #outage: unknown;
  #pageProblem: string | undefined;
  #report: { readonly isGood: boolean; readonly text: string } | undefined;

  constructor(root: Element, createPage: (frame: Frame) => Page) {
    this.#region = new Region(root);
    this.#page = createPage(this);
  }

  start(): void {
    document.addEventListener("visibilitychange", () => {
      this.isLive = false;
      this.#refresh();
    });
    this.#refresh();
  }

  draw(): void {
    const status = this.#status;
    const reload = (): Promise<void> =>
      this.act(
        () => "The config was reloaded.",
        () => post<ActionResponse>("reload"),
      );
    const [tone, word] = this.isLive
      ? ["ok", "● Live"]
      : ["quiet", this.#outage ? "○ Offline" : "○ Updating"];
    this.#region.show(
      h(
        "div",
        { class: "pulse" },
        h("span", { class: tone }, word),
        actionButton(this, "Reload config", reload),
      ),
      this.#outage !== undefined && outageBanner(this.#outage, status),
      this.#outage === undefined && status && gatewayBanners(status),
      this.#outage === undefined &&
        this.#pageProblem &&
        banner("bad", "This page could not be updated.", this.#pageProblem),
      status &&
        h(
          "div",
          { class: this.isLive && !this.#pageProblem ? "page" : "page stale" },
          this.#page.view(status),
        ),
      h("div", { class: "report", role: "status" }, this.#reportView()),
    );
  }

  async act<T extends ActionResponse>(success: (done: T) => string, action: () => Promise<T>): Promise<void> {
    this.isActing = true;
    this.#report = undefined;
    this.draw();
    const report = await action().then(
      (done) => ({ isGood: true, text: [success(done), ...done.notes].join("\n") }),
      (error: unknown) => ({ isGood: false, text: explain(error) }),
    );
    this.#report = report;
    this.isActing = false;
    this.#pendingCount.expire();
    if (report.isGood) setTimeout(() => this.#report === report && this.#dismiss(), REPORT_MS);
    this.#refresh();
  }

  #reportView(): Child {
    if (!this.#report) return undefined;
    const { isGood, text } = this.#report;
    return h(
      "div",
      { class: "card" },
      h("strong", { class: isGood ? "ok" : "fail" }, isGood ? "✓ Done" : "✕ Failed"),
      h("span", { class: "prose" }, visible(text)),
      h("button", { onclick: () => this.#dismiss() }, "Dismiss"),
    );
  }

  #dismiss(): void {
    this.#report = undefined;
    this.draw();
  }

  #refresh(): void {
    this.draw();
    this.#poller.now();
  }

  async #poll(): Promise<void> {
    const [status, page] = await Promise.allSettled([get<StatusResponse>("status"), this.#page.load()]);
    this.isLive = status.status === "fulfilled" && !document.hidden;
    this.#outage = status.status === "rejected" ? status.reason : undefined;
    if (status.status === "fulfilled") {
      const isMended = this.#status?.reloads.error !== undefined && status.value.reloads.error === undefined;
      if (isMended && !this.#report?.isGood) this.#report = undefined;
      this.#status = status.value;
    }
    this.#pageProblem = page.status === "rejected" ? explain(page.reason) : undefined;
    if (this.isLive) void this.#pendingCount.update();
    this.draw();
  }
}
