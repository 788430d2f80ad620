import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { z } from "zod";
import { text, texts, type Loaded } from "../../config/reader/fields.js";
import { parsePrivateKey, readCertificates } from "../../config/reader/pem.js";
import { Section, type SectionOf } from "../../config/reader/section.js";
import { isLoopback, parseWebUrl } from "../../config/reader/web-url.js";

const tlsSchema = z.object({
  cert: text.describe("Path of the PEM certificate, followed by its chain."),
  key: text.describe("Path of the PEM private key."),
});

export const listenSchema = z.object({
  host: text.default("127.0.0.1").describe("The address to listen on."),
  port: z.int().min(0).max(65_535).default(8420).describe("The port to listen on. 0 picks a free one."),
  publicUrl: text.optional().describe("The URL by which hosts reach the gateway."),
  allowedOrigins: texts.default([]).describe("Origins of web pages that may call the gateway."),
  tls: tlsSchema.optional().describe("Serve HTTPS."),
});

export const LISTEN_KEYS = {
  listen: listenSchema.optional().describe("Where hosts connect."),
};

export const LISTEN = { where: 'in "listen"', shape: listenSchema.shape };
const TLS = { where: 'in "tls"', shape: tlsSchema.shape };

/** Once loaded, `tls` holds the files' PEM text, and `allowedOrigins` are as browsers send them. */
export type ListenConfig = Loaded<typeof listenSchema>;

type Listen = SectionOf<typeof LISTEN>;

export interface ListenOptions {
  /** Overrides `listen.host`, as `port` does `listen.port`. */
  readonly host?: string | undefined;
  readonly port?: number | undefined;
  /** The gateway will not listen, so it needs neither `auth` nor its TLS files. */
  readonly stdio?: boolean | undefined;
}

export function readListen(
  top: Section<typeof LISTEN_KEYS & { auth: z.ZodType }>,
  options: ListenOptions,
): ListenConfig {
  const { report } = top.context;
  const listen = top.section("listen", LISTEN);
  const host = (options.host ?? listen.get("host")).replace(/^\[(.*)\]$/, "$1");
  const hostSource = options.host === undefined ? '"host"' : "--host";
  const port = options.port ?? listen.get("port");
  const needsAuth = !options.stdio && !top.has("auth");
  const authFix = 'add "auth": { "keys": [...] }, or "auth": "none" to admit anyone who can reach the port';

  if (isIP(host) === 0 && !/^[\w.-]+$/.test(host)) {
    const fix = "write an address or a name alone, such as 127.0.0.1, with no scheme or port";
    report.error(listen.at("host"), `${hostSource} is not an address`, fix);
  } else if (needsAuth && !isLoopback(host)) {
    report.error(
      listen.at("host"),
      `${hostSource} is not a loopback address, and "auth" is not set`,
      authFix,
    );
  }
  if (needsAuth && listen.has("publicUrl")) {
    report.error(listen.at("publicUrl"), '"publicUrl" is set, and "auth" is not', authFix);
  }
  if (!LISTEN.shape.port.safeParse(port).success) {
    report.error(listen.at("port"), "--port is not valid", "write a whole number from 0 to 65535");
  }

  const tls = listen.has("tls") ? Section.open(listen.at("tls"), TLS, listen.context) : undefined;
  return {
    host,
    port,
    publicUrl: readPublicUrl(listen),
    allowedOrigins: readOrigins(listen),
    tls: tls && !options.stdio ? readTls(tls) : undefined,
  };
}

/** Has no final slash, so that paths can be appended. */
function readPublicUrl(listen: Listen): string | undefined {
  const { report } = listen.context;
  const text = listen.find("publicUrl");
  const url = text === undefined ? undefined : parseWebUrl(text, "publicUrl", listen.at("publicUrl"), report);
  if (url === undefined) return undefined;
  if (url.username || url.password || url.search || url.hash) {
    const problem = '"publicUrl" has a user name, password, query or fragment';
    report.error(listen.at("publicUrl"), problem, "write it as https://mcp.example.com");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function readOrigins(listen: Listen): string[] {
  return listen.get("allowedOrigins").flatMap((text, index) => {
    const url = URL.parse(text);
    // Not `url.origin`, which is "null" for the schemes of browser extensions and editors.
    const origin = url?.host && `${url.protocol}//${url.host}`;
    if (origin && !origin.includes("*") && [origin, `${origin}/`].includes(url.href)) return [origin];
    const fix = "write a scheme, a host and any port, such as https://app.example.com, with no path or *";
    listen.context.report.error(listen.at("allowedOrigins", index), "this is not an origin", fix);
    return [];
  });
}

function readTls(tls: SectionOf<typeof TLS>): ListenConfig["tls"] {
  const { files, report } = tls.context;
  const certPath = tls.require("cert");
  const keyPath = tls.require("key");
  const cert = certPath && readCertificates(certPath, tls.at("cert"), "cert", tls.context);
  const key = keyPath && files.read(keyPath, tls.at("key"), '"key"');
  if (key === undefined) return undefined;

  const privateKey = parsePrivateKey(key);
  if (privateKey === undefined) {
    const problem = 'the file for "key" does not hold a usable private key';
    report.error(tls.at("key"), problem, "use a PEM private key that has no passphrase");
    return undefined;
  }
  if (cert === undefined) return undefined;
  if (!new X509Certificate(cert).checkPrivateKey(privateKey)) {
    const problem = `this key does not belong to the certificate on line ${report.lineOf(tls.at("cert"))}`;
    report.error(
      tls.at("key"),
      problem,
      "use the matching pair, with the server's certificate first in its file",
    );
  }
  return { cert, key };
}
