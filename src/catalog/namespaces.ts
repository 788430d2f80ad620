import { createHash } from "node:crypto";

const SEPARATOR = "__";
/** Hosts go by these schemes, so the server follows them instead of coming first. */
const KEPT_SCHEMES = ["ui://", "skill://"];
const HASH_LENGTH = 8;
/** What a shortened name needs after its server: the separator, an underscore and the hash. */
const LEAST_ROOM = SEPARATOR.length + 1 + HASH_LENGTH;

export interface Naming {
  readonly name: string;
  readonly prefix: boolean;
  /** Set if it is from an included file. */
  readonly file?: string | undefined;
}

function keptSchemeOf(uri: string): string | undefined {
  return KEPT_SCHEMES.find((scheme) => uri.startsWith(scheme));
}

function hash(text: string): string {
  // UTF-16, since UTF-8 would spell all lone surrogates alike.
  return createHash("sha256").update(text, "utf16le").digest("hex").slice(0, HASH_LENGTH);
}

/** What stands for a server's name where a tool's name would otherwise be too long. */
export function shortFormOf(server: string, maxLength: number): string {
  const room = maxLength - LEAST_ROOM;
  return server.length <= room
    ? server
    : `${server.slice(0, Math.min(room, 24) - 1 - HASH_LENGTH)}-${hash(server)}`;
}

/** The names and URIs under which upstreams' own appear in the merged catalog. */
export class Namespaces {
  /** Each server by its name, and by the short form that stands in for a very long one. */
  readonly #servers = new Map<string, string>();
  readonly #included: ReadonlySet<string>;

  constructor(
    servers: readonly Naming[],
    private readonly maxLength: number,
  ) {
    for (const { name } of servers) this.#servers.set(shortFormOf(name, maxLength), name);
    for (const { name } of servers) this.#servers.set(name, name);
    this.#included = new Set(servers.flatMap(({ name, file }) => (file ? name : [])));
  }

  /** An unprefixed server still gets its prefix on a name that would pass for another server's. Included ones give way. */
  exposeName(server: Naming, name: string): string {
    const plain = server.prefix ? undefined : this.#fit("", "", name);
    const other = plain && this.serverOfName(plain);
    if (plain !== undefined && (!other || (!server.file && this.#included.has(other)))) return plain;
    return this.#fit(server.name + SEPARATOR, shortFormOf(server.name, this.maxLength) + SEPARATOR, name);
  }

  /** The server whose table to look the name up in. No server's name holds the separator. */
  serverOfName(exposed: string): string | undefined {
    const end = exposed.indexOf(SEPARATOR);
    return end < 0 ? undefined : this.#servers.get(exposed.slice(0, end));
  }

  exposeUri(server: Naming, uri: string): string {
    if (!server.prefix && !this.splitUri(uri)) return uri;
    const scheme = keptSchemeOf(uri);
    return scheme ? `${scheme}${server.name}/${uri.slice(scheme.length)}` : `${server.name}+${uri}`;
  }

  /** The server and its own URI, unless the URI is bare. */
  splitUri(exposed: string): { readonly server: string; readonly uri: string } | undefined {
    const start = keptSchemeOf(exposed)?.length ?? 0;
    const end = exposed.indexOf(start > 0 ? "/" : "+", start);
    const server = end < 0 ? undefined : exposed.slice(start, end);
    if (server === undefined || this.#servers.get(server) !== server) return undefined;
    return { server, uri: exposed.slice(0, start) + exposed.slice(end + 1) };
  }

  #fit(prefix: string, shortPrefix: string, name: string): string {
    if (prefix.length + name.length <= this.maxLength && /^[A-Za-z0-9_-]+$/.test(name)) return prefix + name;
    const room = this.maxLength - shortPrefix.length - 1 - HASH_LENGTH;
    return `${shortPrefix}${name.slice(0, room).replaceAll(/[^A-Za-z0-9_-]/g, "_")}_${hash(name)}`;
  }
}
