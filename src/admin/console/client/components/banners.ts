import type { StatusResponse } from "../../../api/contract.js";
import { ApiRequestError } from "../core/api.js";
import { h, type Child, type View } from "../core/view.js";
import { banner } from "./controls.js";
import { timeOfDay } from "./format.js";

export function outageBanner(error: unknown, last: StatusResponse | undefined): View {
  const age = last ? `What you see is from ${timeOfDay(last.at)}. ` : "";
  if (error instanceof ApiRequestError && (error.status === 401 || error.status === 403)) {
    const again = h("a", { href: location.pathname + location.search }, "Sign in again");
    return banner("bad", "You are no longer signed in as an admin.", age, again);
  }
  if (error instanceof ApiRequestError && error.isFromGateway)
    return banner("bad", `${error.message}.`, `${age}Trying again…`);
  return banner("bad", "The gateway cannot be reached.", `${age}Trying again…`);
}

export function gatewayBanners({
  reloads,
  store,
  isDraining,
  unmatchedDenials,
  replicas,
}: StatusResponse): Child {
  return [
    reloads.error && banner("warn", "The config did not reload as it is written.", reloads.error),
    unmatchedDenials.length > 0 &&
      banner(
        "warn",
        "A denial matches nothing. What it was meant for may be open.",
        unmatchedDenials.join("\n"),
      ),
    !store.isAvailable &&
      banner("warn", "The store is unavailable.", "Calls that need it fail until it is back."),
    replicas.missing.length > 0 &&
      banner(
        "warn",
        "A replica is missing.",
        `Calls and figures are incomplete. No answer from ${replicas.missing.join("; ")}.`,
      ),
    isDraining && banner("warn", "The gateway is stopping.", "Running calls are being finished."),
  ];
}
