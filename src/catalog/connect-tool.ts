import { Json } from "../json/json.js";

/** Stands in for the tools of a server that cannot be listed until the caller has connected an account. */
export const CONNECT_TOOL = "connect_account";

export function connectTool(server: string, name: string): Json {
  return Json.of({
    name,
    title: `Connect your ${server} account`,
    description: `Gives the user a link to connect their own "${server}" account. That server's tools appear once they have.`,
    inputSchema: { type: "object", properties: {} },
    annotations: { readOnlyHint: true },
  });
}
