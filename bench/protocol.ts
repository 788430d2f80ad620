export const LIST_CHANGED = "notifications/tools/list_changed";
export const EVENT_STREAM = { "content-type": "text/event-stream", "cache-control": "no-cache" };

export function event(message: object): string {
  return `event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`;
}

/** A notification on the stream that the `subscriptions/listen` request with this id opened. */
export function subscriptionEvent(id: Message["id"], method: string, params?: object): string {
  return event({ method, params: { ...params, _meta: { "io.modelcontextprotocol/subscriptionId": id } } });
}

/** The parts of a JSON-RPC message that the benchmark reads. */
export interface Message {
  readonly jsonrpc?: string;
  readonly id?: string | number;
  readonly method?: string;
  readonly params?: {
    readonly name?: string;
    readonly uri?: string;
    readonly ref?: { readonly name?: string };
    readonly argument?: { readonly value?: string };
    readonly inputResponses?: Readonly<Record<string, { readonly action?: string }>>;
    readonly arguments?: { readonly query?: string; readonly body?: unknown };
  };
  readonly result?: {
    readonly isError?: boolean;
    readonly content?: readonly { readonly text?: string }[];
    readonly structuredContent?: unknown;
    readonly tools?: unknown;
    readonly contents?: readonly { readonly text?: string }[];
    readonly messages?: readonly { readonly content?: { readonly text?: string } }[];
    readonly completion?: { readonly values?: readonly string[] };
    readonly protocolVersion?: string;
    readonly inputRequests?: Readonly<Record<string, { readonly params?: { readonly message?: string } }>>;
    readonly requestState?: string;
    readonly action?: string;
  };
}
