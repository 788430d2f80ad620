/** What a script's thread is sent. */
export type ToThread =
  | { readonly kind: "run"; readonly code: string }
  | { readonly kind: "result"; readonly id: number; readonly json: Uint8Array }
  | { readonly kind: "failure"; readonly id: number; readonly message: string }
  | { readonly kind: "stop" };

export interface ScriptCall {
  readonly kind: "call";
  readonly id: number;
  readonly name: string;
  /** As JSON. */
  readonly args: string;
  readonly line: number | undefined;
}

export interface ScriptEnd {
  readonly kind: "end";
  /** What it returned: a string as it is, and anything else as JSON. */
  readonly output?: string;
  /** Whether it returned while calls were under way. */
  readonly wasEarly?: boolean;
  readonly error?: string;
  readonly line?: number | undefined;
  readonly log?: string;
}

export type FromThread = ScriptCall | ScriptEnd | { readonly kind: "ready"; readonly statFile?: string };
