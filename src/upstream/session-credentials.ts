import type { Credential, CredentialSource } from "../auth/credential.js";
import type { Caller } from "../protocol/caller.js";
import type { Json } from "../json/json.js";
import type { Failure } from "../protocol/outcome.js";
import { MIN_TOKEN_LENGTH, type FixedSecrets } from "./fixed-secrets.js";
import { JsonRedactor } from "./json-redactor.js";
import type { Redaction } from "./redacting.js";

/** A call that began with an earlier token may still repeat it. */
const REMEMBERED_TOKENS = 4;
/** A shorter forwarded value is a name, such as a tenant's, and hiding it would only garble errors. */
const MIN_FORWARDED_SECRET_LENGTH = 16;

/** What one session sends to the upstream: its credential as it now stands, and any forwarded headers. */
export class SessionCredentials implements Redaction {
  credential: Credential | undefined;
  /** Read for each request, so a stream that is reopened has the newest token. */
  headers: Readonly<Record<string, string>>;
  #tokens: readonly string[] = [];
  #forDiagnostics: JsonRedactor | undefined;
  #forContent: JsonRedactor | undefined;

  constructor(
    private readonly source: CredentialSource | undefined,
    private caller: Caller,
    private readonly forwarded: Readonly<Record<string, string>>,
    private readonly fixedSecrets: FixedSecrets = { all: [], inResults: undefined },
  ) {
    this.headers = forwarded;
  }

  get isPerCaller(): boolean {
    return this.source?.isPerCaller === true || Object.keys(this.forwarded).length > 0;
  }

  get mayHoldSecrets(): boolean {
    return (
      this.source !== undefined || this.fixedSecrets.all.length > 0 || Object.keys(this.forwarded).length > 0
    );
  }

  /** Hides what this session has sent to the upstream. */
  readonly redact = (text: string): string => this.#diagnosticRedactor().text(text);

  diagnostic(json: Json): Json | Promise<Json> {
    return this.#diagnosticRedactor().json(json);
  }

  /** Hides what is the organisation's. A person's own token is theirs to see. */
  content(json: Json): Json | Promise<Json> {
    const { inResults } = this.fixedSecrets;
    if (!inResults) return json;
    this.#forContent ??= new JsonRedactor([
      ...inResults,
      ...(this.source?.isPerCaller ? [] : this.#tokens.filter(({ length }) => length >= MIN_TOKEN_LENGTH)),
    ]);
    return this.#forContent.json(json);
  }

  /** Brings the credential up to date. `caller` counts only if they own the session, so it never changes hands. */
  renew(caller = this.caller): Failure | undefined | Promise<Failure | undefined> {
    if (!this.source) return undefined;
    if (caller.id === this.caller.id) this.caller = caller;
    const found = this.source.for(this.caller);
    return found instanceof Promise ? found.then((each) => this.#adopt(each)) : this.#adopt(found);
  }

  /** After the upstream has turned `refused` down: gets a better credential, or gives the failure to report. */
  async replace(refused: Credential | undefined, reason: Failure): Promise<Failure | undefined> {
    const { status, challenge } = reason;
    if (!this.source || !refused || status === undefined) return reason;
    return this.#adopt(await this.source.replace(this.caller, refused, { status, challenge }));
  }

  #diagnosticRedactor(): JsonRedactor {
    return (this.#forDiagnostics ??= new JsonRedactor([
      ...this.fixedSecrets.all,
      ...this.#tokens,
      ...Object.values(this.forwarded).filter((value) => value.length >= MIN_FORWARDED_SECRET_LENGTH),
    ]));
  }

  #adopt(found: Credential | Failure): Failure | undefined {
    // An authorization server that is down says nothing of the upstream.
    if (found.kind === "failed") return { ...found, isolated: true };
    if (found === this.credential) return undefined;
    this.credential = found;
    this.headers = { ...this.forwarded, ...found.headers };
    if (found.token && !this.#tokens.includes(found.token)) {
      this.#tokens = [...this.#tokens, found.token].slice(-REMEMBERED_TOKENS);
      this.#forDiagnostics = this.#forContent = undefined;
    }
    return undefined;
  }
}
