import { BlockList, isIP } from "node:net";
import { domainToASCII } from "node:url";

/** Whether a `NO_PROXY` list names `target`, as curl and Go read it. Names are not resolved. */
export function isExempt(target: URL, list: string): boolean {
  const host = target.hostname.replace(/^\[|\]$|\.$/g, "");
  const port = target.port || (target.protocol === "https:" ? "443" : "80");
  return list.split(/[\s,]+/).some((entry) => {
    // A bare IPv6 address has colons of its own.
    const [, pattern = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
    if (onlyPort !== port) return false;
    if (pattern === "*") return true;
    return isIP(host) ? isInRange(host, pattern.replace(/[[\]]/g, "")) : isInDomain(host, pattern);
  });
}

function isInRange(address: string, pattern: string): boolean {
  const [, network = "", prefix] = /^([^/]*)(?:\/(\d+))?$/.exec(pattern) ?? [];
  const version = isIP(address);
  const [family, allBits] = version === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  const bits = Number(prefix ?? allBits);
  if (isIP(network) !== version || bits > allBits) return false;
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(address, family);
}

/** With a leading dot, curl matches the domain itself too. Go does not, and neither does this. */
function isInDomain(host: string, pattern: string): boolean {
  const domain = domainToASCII(pattern.replace(/^\*?\.?|\.$/g, ""));
  if (!domain) return false;
  return host.endsWith(`.${domain}`) || (host === domain && !/^\*?\./.test(pattern));
}
