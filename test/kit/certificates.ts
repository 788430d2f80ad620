import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { needs } from "./programs.js";

/** PEM text: a server's certificate and key, and the authority that signed it. */
export interface Certificates {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

/** A new authority and a certificate for `names`. They are made when first read, by a test that needs openssl. */
export function createCertificates(names: readonly string[] = ["localhost", "127.0.0.1"]): Certificates {
  let made: Certificates | undefined;
  const get = (): Certificates => (made ??= runOpenssl(names));
  return {
    get ca() {
      return get().ca;
    },
    get cert() {
      return get().cert;
    },
    get key() {
      return get().key;
    },
  };
}

function runOpenssl(names: readonly string[]): Certificates {
  const program = needs("openssl");
  const folder = mkdtempSync(join(tmpdir(), "manifold-certificates-"));
  const create = (options: string): void => {
    const args = `req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 ${options}`;
    execFileSync(program, args.split(" "), { cwd: folder, stdio: "pipe" });
  };
  const read = (file: string): string => readFileSync(join(folder, file), "utf8");
  const altNames = names.map((name) => `${isIP(name) ? "IP" : "DNS"}:${name}`).join(",");
  try {
    create(`-subj /CN=authority-${folder.slice(-6)} -keyout ca.key -out ca.pem`);
    create(
      "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key " +
        `-addext basicConstraints=CA:FALSE -addext subjectAltName=${altNames}`,
    );
    return { ca: read("ca.pem"), cert: read("server.pem"), key: read("server.key") };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
