import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import type { ConfigLocation } from "./report.js";
import type { SectionContext } from "./section.js";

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
