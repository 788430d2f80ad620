import { LRUCache } from "lru-cache";
import type { Host } from "../protocol/call.js";
import { RESOURCES, SKILLS, TEMPLATES } from "../protocol/mcp.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { detached } from "../util/text.js";
import type { Catalog } from "./catalog.js";
import { quote, unproven } from "./quote.js";
import type { ServerCatalog } from "./server-catalog.js";
import { isInSkill, SKILL_FILE } from "./skills.js";
import { matchesTemplate, type ExposeUri } from "./uris.js";

/** What is left of a bare URI if its skill has a server's name, which is then no prefix. */
const NO_SKILL = ["skill://", `skill://${SKILL_FILE}`];
const URI_LISTS = [RESOURCES, TEMPLATES, SKILLS];
const REMEMBERED_LINK_BYTES = 8 * 1024 * 1024;

export interface FoundUri {
  readonly kind: "found";
  readonly serverCatalog: ServerCatalog;
  readonly uri: string;
}

/** Which server gave a caller a URI that was left as it was; "" if several did. */
export type LinkCache = LRUCache<string, string>;

export function createLinkCache(): LinkCache {
  return new LRUCache({
    maxSize: REMEMBERED_LINK_BYTES,
    sizeCalculation: (_server, key) => key.length + 100,
  });
}

/** Finds the upstream that a URI belongs to. In doubt it refuses, and never guesses. */
export class UriResolver {
  constructor(
    private readonly catalog: Catalog,
    private readonly links: LinkCache,
  ) {}

  /** With `isTemplate`, the URI may be a template, as in a completion's reference. */
  async resolve(host: Host, asked: string, isTemplate = false): Promise<FoundUri | Failure> {
    const { catalog } = this;
    const { serverCatalogs } = catalog;
    const parts = host.endpoint === undefined ? catalog.namespaces.splitUri(asked) : undefined;
    const split = parts && NO_SKILL.includes(parts.uri) ? undefined : parts;
    const server =
      host.endpoint ?? split?.server ?? (serverCatalogs.length === 1 ? serverCatalogs[0]!.name : undefined);
    const serverCatalog =
      server === undefined
        ? await this.#holderOf(host, asked, isTemplate)
        : (catalog.serverCatalog(server) ?? notFound(asked));
    if ("kind" in serverCatalog) return serverCatalog;
    const uri = split?.uri ?? asked;
    if (this.#permits(host, serverCatalog, uri, isTemplate)) return { kind: "found", serverCatalog, uri };
    return { ...notFound(asked), denied: { server: serverCatalog.name, name: uri } };
  }

  /** The mapping for URIs that come from this server, or none where they are shown as they are. */
  exposer(host: Host, { source: { config } }: ServerCatalog): ExposeUri | undefined {
    if (host.endpoint !== undefined) return undefined;
    return (uri, link) => {
      const exposed = link && /^https?:/i.test(uri) ? uri : this.catalog.namespaces.exposeUri(config, uri);
      if (link && exposed === uri) {
        const key = detached(linkKey(host, uri));
        this.links.set(key, (this.links.get(key) ?? config.name) === config.name ? config.name : "");
      }
      return exposed;
    };
  }

  /** As `exposer`, but what is in the server's `folder` keeps the host's spelling of it, if that leads back there. */
  exposerWithin(
    host: Host,
    serverCatalog: ServerCatalog,
    folder: string,
    asked: string,
  ): ExposeUri | undefined {
    const expose = this.exposer(host, serverCatalog);
    if (!expose || (this.catalog.namespaces.splitUri(asked)?.uri ?? asked) !== folder) return expose;
    return (uri, link) => (uri.startsWith(folder) ? asked + uri.slice(folder.length) : expose(uri, link));
  }

  #permits(host: Host, { name }: ServerCatalog, uri: string, isTemplate: boolean): boolean {
    const scope = this.catalog.scopeOf(host);
    return isTemplate && uri.includes("{") ? scope.allowsTemplate(name, uri) : scope.allowsUri(name, uri);
  }

  /** For a bare URI. Servers that the host may not use count too, but are never spoken of. */
  async #holderOf(host: Host, uri: string, isTemplate: boolean): Promise<ServerCatalog | Failure> {
    const { unprefixed } = this.catalog;
    const linked = this.catalog.serverCatalog(this.links.get(linkKey(host, uri)));
    let survey = await this.#survey(host, uri);
    if (survey.holders.length === 0 && !linked) {
      const caches = this.catalog
        .serverCatalogsFor(host)
        .flatMap((serverCatalog) => URI_LISTS.map((list) => serverCatalog.list(list)));
      await Promise.all(caches.map((cache) => cache.refreshAfterMiss(host, false)));
      survey = await this.#survey(host, uri);
    }
    const { holders, isComplete } = survey;
    // To a server without a prefix, the bare URI is the exposed one.
    const exact = holders.find((serverCatalog) => unprefixed.includes(serverCatalog)) ?? linked;
    if (exact) return exact;
    const withheld = holders.find((serverCatalog) => !this.#permits(host, serverCatalog, uri, isTemplate));
    if (withheld) return withheld;
    if (holders.length > 1 || this.links.has(linkKey(host, uri))) {
      return notFound(uri, `Several servers have ${quote(uri)}: put "<server>+" before it`);
    }
    if (holders.length === 1 && !isComplete) return notFound(uri, unproven("resource", uri));
    return holders[0] ?? (unprefixed.length === 1 ? unprefixed[0]! : notFound(uri));
  }

  async #survey(host: Host, uri: string): Promise<{ holders: ServerCatalog[]; isComplete: boolean }> {
    const { catalog } = this;
    const [resources, templates, skills] = await Promise.all([
      catalog.namesOfEveryServer(host, RESOURCES),
      catalog.namesOfEveryServer(host, TEMPLATES),
      catalog.namesOfEveryServer(host, SKILLS),
    ]);
    const holders = catalog.serverCatalogs.filter(
      (_, index) =>
        resources[index]?.byName.has(uri) ||
        resources[index]?.hidden.has(uri) ||
        skills[index]?.entries.some((skill) => isInSkill(skill, uri)) ||
        templates[index]?.entries.some(({ name }) => name === uri || matchesTemplate(name, uri)),
    );
    return { holders, isComplete: ![...resources, ...templates, ...skills].includes(undefined) };
  }
}

function notFound(uri: string, reason = `Resource not found: ${quote(uri)}`): Failure {
  return failure("unknown_resource", reason, { data: { uri } });
}

function linkKey({ caller }: Host, uri: string): string {
  return `${caller.id}\n${uri}`;
}
