import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import type { ListenConfig } from "../config.js";
import type { ConfigLocation } from "./report.js";
import type { SectionContext, SectionOf } from "./section.js";
import type { TLS } from "../sections.js";

/** Node skips certificates that it cannot read, which would only show later as a failed handshake. */
export function readCertificates(
  path: string,
  at: ConfigLocation,
  key: string,
  context: SectionContext,
): string | undefined {
  const pem = context.files.read(path, at, `"${key}"`);
  if (pem === undefined) return undefined;
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g);
  if (blocks?.every(isCertificate)) return pem;
  const fix = "use a PEM file, in which each certificate starts with -----BEGIN CERTIFICATE-----";
  context.report.error(at, `the file for "${key}" does not hold valid certificates`, fix);
  return undefined;
}

export function readTls(tls: SectionOf<typeof TLS>): ListenConfig["tls"] {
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

function isCertificate(pem: string): boolean {
  try {
    return new X509Certificate(pem).raw.length > 0;
  } catch {
    return false;
  }
}

export function parsePrivateKey(pem: string): KeyObject | undefined {
  try {
    // Without a passphrase, OpenSSL would ask for one on the terminal.
    return createPrivateKey({ key: pem, passphrase: "" });
  } catch {
    return undefined;
  }
}
