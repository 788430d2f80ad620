import { whyUnusable } from "../../http/headers.js";
import type { ConversionTask, Parameter } from "../operation.js";
import { objectOf, textOf, type ApiDocument } from "./document.js";

/** Those that carry credentials, that tracing sets, or that frameworks and proxies take for the request's own. */
const SENSITIVE_HEADER =
  /^(?:authorization|cookie|forwarded|traceparent|tracestate|baggage|x-real-ip|x-host|x-(?:forwarded|original|rewrite)-.*|x-(?:http-)?method(?:-override)?)$/;
const SENSITIVE_QUERY_NAMES = ["_method", "access_token"];

/** The headers, cookies and query parameters that no argument may set. */
export class ReservedNames {
  readonly #names = { path: new Set(), header: new Set(), cookie: new Set(), query: new Set<string>() };

  constructor({ root }: ApiDocument, { configuredHeaders, baseUrl }: ConversionTask) {
    const schemes = root.securityDefinitions ?? objectOf(root.components).securitySchemes;
    for (const scheme of Object.values(objectOf(schemes)).map(objectOf)) {
      if (scheme.in === "header" || scheme.in === "query" || scheme.in === "cookie")
        this.#add(scheme.in, textOf(scheme.name) ?? "");
    }
    for (const name of configuredHeaders) this.#add("header", name);
    const configured = baseUrl ? new URL(baseUrl).searchParams.keys() : [];
    for (const name of [...SENSITIVE_QUERY_NAMES, ...configured]) this.#add("query", name);
  }

  get inQuery(): string[] {
    return [...this.#names.query];
  }

  has(place: Parameter["in"], name: string): boolean {
    const key = keyOf(place, name);
    if (place === "header" && (SENSITIVE_HEADER.test(key) || whyUnusable(key))) return true;
    // A configured Cookie header is a credential, and a second one could take its place.
    return this.#names[place].has(key) || (place === "cookie" && this.#names.header.has("cookie"));
  }

  #add(place: Parameter["in"], name: string): void {
    this.#names[place].add(keyOf(place, name));
  }
}

/** CGI and WSGI servers read X_User and X-User as one header. */
function keyOf(place: Parameter["in"], name: string): string {
  return place === "header" ? name.toLowerCase().replaceAll("_", "-") : name.toLowerCase();
}
