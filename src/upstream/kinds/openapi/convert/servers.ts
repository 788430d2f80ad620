import { shortened } from "../../../../util/text.js";
import type { ConversionTask } from "../operation.js";
import { ConversionError, objectOf, listOf, textOf, type ApiDocument } from "./document.js";

/** Where an API's operations are. Only the config chooses the origin: a description may choose a path on it. */
export class ApiServers {
  readonly basePath: string;
  readonly #base: URL;
  /** What relative addresses start from. */
  readonly #from: URL;
  readonly #described: readonly URL[];

  constructor({ root, isSwagger }: ApiDocument, { baseUrl, descriptionUrl }: ConversionTask) {
    this.#base = new URL((baseUrl ?? descriptionUrl)!);
    this.#from = new URL(descriptionUrl ?? this.#base);
    const host = textOf(root.host) ? `//${textOf(root.host)}` : "";
    const swaggerUrl = `${host}/${(textOf(root.basePath) ?? "").replace(/^\/+/, "")}`;
    const described = this.#urlsOf(isSwagger ? [{ url: swaggerUrl }] : root.servers);
    this.#described = described.length > 0 ? described : [new URL("/", this.#from)];
    const own = baseUrl === undefined ? this.#described.find((url) => this.#isOwn(url)) : this.#base;
    if (!own) {
      const other = shortened(this.#described[0]!.href, 200);
      throw new ConversionError(`it puts the API at another origin, ${other}, which "url" must name`);
    }
    this.basePath = pathOf(own);
  }

  /** For an operation, which may have `servers` of its own. */
  basePathFor(servers: unknown): string {
    const urls = this.#urlsOf(servers);
    if (urls.length === 0 || urls.some((url) => this.#described.some(({ href }) => href === url.href)))
      return this.basePath;
    const own = urls.find((url) => this.#isOwn(url) || url.host === this.#described[0]!.host);
    if (own) return pathOf(own);
    throw new ConversionError(`it is at another origin, ${shortened(urls[0]!.origin, 200)}`);
  }

  /** The scheme does not count, as a server behind a TLS proxy describes itself with http. */
  #isOwn({ host }: URL): boolean {
    return host === this.#base.host;
  }

  #urlsOf(servers: unknown): URL[] {
    return listOf(servers)
      .slice(0, 100)
      .flatMap((server) => {
        const { url, variables } = objectOf(server);
        const defaultOf = (_: string, name: string): string =>
          textOf(objectOf(objectOf(variables)[name]).default)?.slice(0, 200) ?? "";
        const filled = textOf(url)
          ?.slice(0, 2000)
          .replace(/\{([^{}]*)\}/g, defaultOf);
        const parsed = filled === undefined ? null : URL.parse(filled || "/", this.#from.href);
        return parsed?.pathname.startsWith("/") ? [parsed] : [];
      });
  }
}

function pathOf({ pathname }: URL): string {
  return pathname.replace(/\/$/, "");
}
