/** What a call does in place of its work: draws HTTP 500, is never answered, or hangs the whole process. */
export type Mischief = "break" | "hold" | "freeze";

interface Arguments {
  /** The caller's name, a colon and a number. No two calls share one. */
  readonly query: string;
  readonly workMs?: number | undefined;
  readonly mischief?: Mischief | undefined;
}

export interface Answer {
  readonly action: string;
  readonly content?: { readonly word: string };
}

interface Question {
  readonly method: string;
  readonly params: { readonly message: string };
}

/** The parts of a JSON-RPC message that the hosts and the upstreams read. */
export interface Message {
  readonly id?: string | number;
  readonly method?: string;
  readonly params?: {
    readonly name?: string;
    readonly arguments?: Arguments;
    readonly message?: string;
    readonly data?: string;
    readonly inputResponses?: Record<string, Answer>;
    readonly _meta?: { readonly progressToken?: string | number };
  };
  readonly result?: Result;
}

export interface Result {
  readonly isError?: boolean;
  readonly content?: readonly { readonly text?: string }[];
  readonly structuredContent?: { readonly revision?: string };
  readonly inputRequests?: Record<string, Question>;
  readonly requestState?: string;
  readonly _meta?: { readonly "mcp-manifold/failure"?: { readonly mayHaveRun: boolean } };
}

export function rpc(message: object): string {
  return JSON.stringify({ jsonrpc: "2.0", ...message });
}

/** The messages in a JSON body, or in the lines of an event stream. */
export function messagesIn(text: string): Message[] {
  if (/^[{[]/.test(text)) return [JSON.parse(text)].flat();
  return [...text.matchAll(/^data: ?(.+)$/gm)].map(([, data]) => JSON.parse(data!));
}
