import { subtle } from "node:crypto";
import type { ServerConfig } from "../../../config/config.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import type { Timer } from "../../../util/clock.js";
import type { TransportContext } from "../transport.js";
import type { Api } from "./api.js";
import type { OpenApiSettings } from "./config.js";
import { fetchDescription, readDescriptionFile, type SentHeaders } from "./description-reader.js";

const FILE_CHECK_MS = 2000;
const URL_CHECK_MS = 60_000;
const MAX_LOGGED = 100;
const NO_HEADERS: SentHeaders = { headers: {} };

/** One server's description: read once for all callers, and read again for as long as any is connected. */
export class DescriptionSource {
  /** The last version that could be used. */
  api: Api | undefined;
  /** Whether the API's origin answered the last request to it. */
  isReached = false;
  readonly #watchers = new Set<() => void>();
  #credentials = NO_HEADERS;
  #loading: Promise<Api | Failure> | undefined;
  #timer: Timer | undefined;
  #lastProblem: string | undefined;
  #last:
    { readonly version: string | undefined; readonly digest: string; readonly api: Api | string } | undefined;

  constructor(
    private readonly settings: OpenApiSettings,
    private readonly context: TransportContext,
  ) {}

  /** `shared` is the server's credential, if it is everyone's. What one caller's fetched could not be shared. */
  async get(shared: SentHeaders | undefined): Promise<Api | Failure> {
    if (shared && this.settings.isBesideApi) this.#credentials = shared;
    return this.api && this.#timer ? this.api : this.#refresh();
  }

  /** Calls `changed` whenever the tools have, until the function that it gives is called. */
  watch(changed: () => void): () => void {
    this.#watchers.add(changed);
    this.#scheduleCheck();
    return () => {
      this.#watchers.delete(changed);
      if (this.#watchers.size > 0) return;
      this.#timer?.cancel();
      this.#timer = undefined;
    };
  }

  #scheduleCheck(): void {
    if (this.#watchers.size === 0) return;
    const delayMs = typeof this.settings.description === "string" ? FILE_CHECK_MS : URL_CHECK_MS;
    const timer: Timer = (this.#timer ??= this.context.clock.after(delayMs, () => {
      void this.#refresh().then(() => {
        if (this.#timer !== timer) return;
        this.#timer = undefined;
        this.#scheduleCheck();
      });
    }));
  }

  #refresh(): Promise<Api | Failure> {
    return (this.#loading ??= this.#load()
      .catch((error: Error) => failure("unreachable", error.message))
      .then((loaded) => {
        this.#loading = undefined;
        return "kind" in loaded ? this.#failed(loaded) : this.#adopt(loaded);
      }));
  }

  async #load(): Promise<Api | Failure> {
    const { description, baseUrl, filter, endpoint, isBesideApi, slashArguments } = this.settings;
    const { context } = this;
    const isFile = typeof description === "string";
    const copy = await (isFile
      ? readDescriptionFile(description, this.#last?.version, context)
      : fetchDescription(description, this.#credentials, this.#last?.version, context));
    if (isBesideApi) this.isReached = !("kind" in copy);
    if ("kind" in copy) return copy;
    const { bytes, version } = copy;
    if (bytes) {
      const digest = Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex");
      const { Api } = await import("./api.js");
      const task = {
        bytes,
        descriptionUrl: isFile ? undefined : description.url,
        baseUrl,
        filter,
        configuredHeaders: [...Object.keys(endpoint.headers), ...addedHeadersOf(context.server)],
        maxListBytes: context.limits.maxResponseBytes,
      };
      this.#last = {
        version,
        digest,
        api: digest === this.#last?.digest ? this.#last.api : await Api.from(task, slashArguments),
      };
    }
    const { api } = this.#last!;
    return typeof api === "string" ? failure("unreachable", api) : api;
  }

  #failed(cause: Failure): Api | Failure {
    const reason = `its description cannot be used: ${cause.reason}`;
    if (this.api && reason !== this.#lastProblem)
      this.context.log.warn(`${reason}; the last good one still serves`);
    this.#lastProblem = reason;
    // A caller's own credential was not sent, and must not be taken for refused.
    const isRefused = cause.code === "needs_credentials" && this.#credentials !== NO_HEADERS;
    return this.api ?? (isRefused ? { ...cause, reason } : failure("unreachable", reason));
  }

  #adopt(api: Api): Api {
    const previous = this.api;
    this.#lastProblem = undefined;
    if (api === previous) return api;
    this.api = api;
    this.#report(api);
    if (previous && Buffer.compare(previous.conversion.tools, api.conversion.tools) !== 0)
      for (const changed of this.#watchers) changed();
    return api;
  }

  #report({ conversion: { skipped, unknownTags } }: Api): void {
    const { log, server } = this.context;
    const wanted = skipped.filter(
      ({ name }) => !server.excludeTools.includes(name) && (server.includeTools?.includes(name) ?? true),
    );
    for (const { name, reason } of wanted.slice(0, MAX_LOGGED))
      log.warn(`withheld from tools/list: ${reason}`, { name });
    if (wanted.length > MAX_LOGGED)
      log.warn(`${wanted.length - MAX_LOGGED} more operations cannot be converted`);
    for (const tag of unknownTags) log.warn(`no operation has the tag "${tag}"`, { unmatched: tag });
  }
}

/** Those that vary by caller. Some callers have no value for one, so what is sent does not show them all. */
function addedHeadersOf({ credentials, identityHeaders = {}, forwardHeaders }: ServerConfig): string[] {
  const own = credentials?.type === "token" ? [credentials.header] : [];
  return [...own, ...Object.values<string | undefined>(identityHeaders), ...forwardHeaders].filter(
    (name) => name !== undefined,
  );
}
