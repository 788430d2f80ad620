import type { Caller } from "./caller.js";
import { Cancellation } from "./cancellation.js";
import type { Json } from "../json/json.js";
import type { Era, LogWish } from "./mcp.js";
import type { Failure, Outcome } from "./outcome.js";
import type { Profile } from "./profile.js";

export type Headers = Readonly<Record<string, string | string[] | undefined>>;

/** Who sent a request, and to which endpoint. */
export interface RequestContext {
  readonly caller: Caller;
  /** The `<server>` of `/mcp/<server>`; `undefined` for the merged catalog or a view of it. */
  readonly endpoint: string | undefined;
  readonly view: string | undefined;
  /** Of the HTTP request. Only those that a server's `forwardHeaders` names go any further. */
  readonly headers: Headers | undefined;
  readonly address: string | undefined;
  /** Set for a host whose requests are known to belong together. */
  readonly session?: string | undefined;
}

export interface Host extends RequestContext {
  readonly session: string | undefined;
  readonly profile: Profile;
  /** Set where `profile` has been cut down to what one server is told. */
  readonly declaredProfile?: Profile;
  /** Nobody is there to ask, so a call that needs a person fails with `needs_person`, and nothing is filed. */
  readonly isUnattended?: boolean;
  /** What the host calls itself. */
  readonly name: string | undefined;
  /** A server of both eras is called in this one. */
  readonly era: Era;
}

export function newHost<S extends string | undefined>(
  { caller, endpoint, view, headers, address }: RequestContext,
  session: S,
  profile: Profile,
  name?: string,
  era: Era = "modern",
): Host & { readonly session: S } {
  return { caller, endpoint, view, headers, address, session, profile, name, era };
}

/** For a caller that did not come over HTTP. */
export function localContext(caller: Caller): RequestContext {
  return { caller, endpoint: undefined, view: undefined, headers: undefined, address: undefined };
}

/** What the layers learn of a call on its way in, for the one that reports it on its way out. */
export interface CallTrace {
  target: Target | undefined;
  traceId: string | undefined;
  /** Names the gateway's own span for the call, while tracing is on. */
  traceparent: string | undefined;
  /** Set once a guard has matched the call. */
  verdicts: GuardVerdict[] | undefined;
}

/** What one guard did to a call, or in a dry run would have done. */
export interface GuardVerdict {
  readonly guard: string;
  readonly action: string;
  readonly verdict: string;
  readonly dryRun: true | undefined;
  /** The id of the request for a person's consent. */
  readonly request?: string | undefined;
  /** On a call's line, who answered that request. On an answer's line, whose call it is. */
  readonly by?: string | undefined;
  readonly requester?: string;
}

export type CallEvent =
  | { readonly kind: "progress" | "log" | "elicitation_complete"; readonly params: Json }
  /** Of an extension that the gateway does not know. */
  | { readonly kind: "notification"; readonly method: string; readonly params: Json }
  /** The upstream no longer wants an answer to the question with this key. */
  | { readonly kind: "withdrawn"; readonly key: string }
  /** Signs of life that only the deadline cares about. While `paused`, the user is being waited for. */
  | { readonly kind: "alive" | "paused" };

export interface Call {
  readonly host: Host;
  readonly method: string;
  readonly params: Json;
  readonly logs: LogWish;
  readonly emit: (event: CallEvent) => void;
  readonly cancellation: Cancellation;
  /** Whether the host's `Mcp-Param-*` headers must mirror the arguments. */
  readonly mirrorsParams: boolean;
  /** The size of its request body if that is large, which a parked call must go on counting. */
  readonly bodyBytes: number;
  /** Errors that the host gave in place of answers, by the question's key. */
  readonly refusals: ReadonlyMap<string, Json> | undefined;
  /** Rewrites a listed tool that the host could not read as it is. */
  readonly fitTool: ((tool: Json) => Json) | undefined;
  /** Set if a model wrote it inside one of a search view's tools, where no host has checked it. */
  readonly wrapper: "any_tool" | "read_only_tool" | undefined;
  /** Whether it is for a list that every caller may be given, and so travels on a session that is nobody's. */
  readonly forEveryone: boolean;
  /** Set by routing. */
  readonly target: Target | undefined;
  /** The parked call that this one resumes. */
  readonly parked: string | undefined;
  /** Lets this round of a call that people have allowed go on without asking them again. */
  readonly ticket: string | undefined;
  /** How its earlier tries ended, if it is being sent again. */
  readonly failures: readonly Failure[];
  readonly trace: CallTrace;
}

export interface Target {
  readonly server: string;
  /** The upstream's own name for the tool, prompt, resource or task. */
  readonly name: string;
  readonly tool?: ToolFacts;
  /** Set for a tool that the config says only reads, or whose own word for that it trusts. */
  readonly isReadOnly?: boolean;
  /** A tool as hosts are given it. It is not sent to another replica. */
  readonly definition?: Json | undefined;
  /** For a task: the tool that began it, if one did. */
  readonly taskTool?: string | undefined;
}

/** What a tool's definition says about how to call it. */
export interface ToolFacts {
  readonly headerParams: readonly HeaderParam[];
  readonly needsTask: boolean;
}

/** A tool parameter that is mirrored into an `Mcp-Param-*` header. */
export interface HeaderParam {
  /** The header's name in lower case. */
  readonly header: string;
  readonly path: readonly string[];
}

export interface RoutedCall extends Call {
  readonly target: Target;
}

export type Handler<C extends Call = Call> = (call: C) => Promise<Outcome>;
export type Layer<C extends Call = Call> = (call: C, next: Handler<C>) => Promise<Outcome>;

export function compose<C extends Call>(layers: readonly Layer<C>[], last: Handler<C>): Handler<C> {
  return layers.reduceRight<Handler<C>>((next, layer) => (call) => layer(call, next), last);
}

const NO_FAILURES: readonly Failure[] = [];

/** Every call has every field, in this order, so that all share one shape in the engine. */
export function newCall(host: Host, method: string, params: Json, rest: Partial<Call> = {}): Call {
  return {
    host,
    method,
    params,
    logs: rest.logs,
    emit: rest.emit ?? ignore,
    cancellation: rest.cancellation ?? new Cancellation(),
    mirrorsParams: rest.mirrorsParams ?? false,
    bodyBytes: rest.bodyBytes ?? 0,
    refusals: rest.refusals,
    fitTool: rest.fitTool,
    wrapper: undefined,
    forEveryone: rest.forEveryone ?? false,
    target: rest.target,
    parked: rest.parked,
    ticket: undefined,
    failures: NO_FAILURES,
    trace: rest.trace ?? {
      target: undefined,
      traceId: undefined,
      traceparent: undefined,
      verdicts: undefined,
    },
  };
}

export function ignore(): void {}
