import { BlockList, isIPv6 } from "node:net";
import type { ConfigLocation, Report } from "./report.js";

/** For a value that may be a URL or a path: whether it is meant as a URL. */
export function hasScheme(text: string): boolean {
  return /^[a-z][\w+.-]+:\/\//i.test(text);
}

/** Reports anything but an absolute http or https URL. */
export function parseWebUrl(text: string, what: string, at: ConfigLocation, report: Report): URL | undefined {
  const url = URL.parse(text);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  const fix = "start it with http:// or https://, and percent-encode any / ? # in a password";
  report.error(at, `"${what}" is not an http or https URL`, fix);
  return undefined;
}

/** For a URL that tokens or signing keys travel over. It is given back as written. */
export function checkSecureUrl(
  text: string | undefined,
  what: string,
  at: ConfigLocation,
  report: Report,
): string | undefined {
  const url = text === undefined ? undefined : parseWebUrl(text, what, at, report);
  if (url && !isSecureUrl(url)) {
    report.error(
      at,
      `"${what}" is an http URL, so anyone on the way could read or forge tokens`,
      "use https; http is for loopback addresses only",
    );
  } else if (url && (url.username || url.password || url.hash)) {
    report.error(at, `"${what}" has a user name, password or fragment`, "remove that part");
  }
  return text;
}

export function checkIssuer(
  text: string | undefined,
  at: ConfigLocation,
  report: Report,
): string | undefined {
  checkSecureUrl(text, "issuer", at, report);
  if (text?.includes("?")) report.error(at, '"issuer" has a query', "remove that part");
  return text;
}

/** Whether what is sent there is encrypted, or stays on this machine. */
export function isSecureUrl(url: URL): boolean {
  return url.protocol === "https:" || isLocalUrl(url);
}

export function isLocalUrl({ hostname }: URL): boolean {
  return isLoopback(hostname.replace(/^\[(.*)\]$/, "$1"));
}

export function isLoopback(host: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  return host.toLowerCase() === "localhost" || loopback.check(host, isIPv6(host) ? "ipv6" : "ipv4");
}
