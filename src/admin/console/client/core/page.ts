import type { ActionResponse, StatusResponse } from "../../../api/contract.js";
import type { PageUrl } from "./page-url.js";
import type { Child } from "./view.js";

export interface Page {
  /** Fetches what the address asks for. It runs at every poll. */
  load(): Promise<void>;
  view(status: StatusResponse): Child;
}

/** What the frame does for a page. */
export interface Frame {
  readonly address: PageUrl;
  /** False while what is shown may be out of date. */
  readonly isLive: boolean;
  readonly isActing: boolean;
  draw(): void;
  /** Runs an admin's action, one at a time, and reports how it went. */
  act<T extends ActionResponse>(success: (done: T) => string, action: () => Promise<T>): Promise<void>;
}
