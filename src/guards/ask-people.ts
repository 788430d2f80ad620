import type { Handler, RoutedCall } from "../protocol/call.js";
import type { Outcome } from "../protocol/outcome.js";
import type { Guard } from "./config.js";

/**
 * Has people decide on a call that every other guard has passed, and sends it with `next` if they allow it.
 * `guards` are the `confirm` and `approve` guards that apply, less dry runs, and there is at least one. A round
 * that resumes a parked call does not come here; any other later round does.
 */
export type AskPeople = (
  call: RoutedCall,
  guards: readonly Guard[],
  next: Handler<RoutedCall>,
) => Promise<Outcome>;
