// The kit's hosts and servers share no code with the gateway, so that a mistake there cannot pass their checks.

export const ERAS = ["modern", "legacy"] as const;
export type Era = (typeof ERAS)[number];

export const VERSIONS = { modern: "2026-07-28", legacy: "2025-11-25" } as const;
export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
export const PUBLIC = { ttlMs: 3_600_000, cacheScope: "public" };

export interface Message {
  readonly id?: string | number | undefined;
  readonly method?: string;
  readonly params?: any;
  readonly result?: Result;
  readonly error?: { readonly message: string };
}

export interface Result {
  readonly isError?: boolean;
  readonly content?: any;
  readonly tools?: readonly { readonly name: string }[];
  readonly inputRequests?: Readonly<Record<string, Message>>;
  readonly [member: string]: any;
}

export function rpc(message: object): string {
  return JSON.stringify({ jsonrpc: "2.0", ...message });
}

/** The messages in a JSON body, or in the lines of an event stream. */
export function messagesIn(text: string): Message[] {
  if (/^[{[]/.test(text)) return [JSON.parse(text)].flat();
  return [...text.matchAll(/^data: ?(.+)$/gm)].map(([, data]) => JSON.parse(data!));
}

/** A tool's answer. It names the server and the tool, so a call that lands elsewhere is caught. */
export function echo(server: string, tool: string | undefined, query: string | undefined): string {
  return `${server} ran ${tool} for ${query}`;
}

/** What a tool asks the host. */
export function question(message: string | undefined): { method: string; params: object } {
  const requestedSchema = { type: "object", properties: { sure: { type: "boolean" } } };
  return { method: "elicitation/create", params: { mode: "form", message, requestedSchema } };
}

export const textOf = (result: any): string => result.content[0].text;
