import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { AUTH, runGateway, type GatewayOptions } from "../kit/gateway.js";
import { serveHttp } from "../kit/net.js";
import { needs } from "../kit/programs.js";
import { EVALUATOR, folderWith } from "../sandbox/support.js";

const SERVER = `#!/usr/bin/env node\n${readFileSync(EVALUATOR, "utf8")}`;

/** The files of an npm package whose programs are the evaluator. */
export function packageFiles(manifest: object, folder = ""): Record<string, string> {
  return {
    [`${folder}package.json`]: JSON.stringify({ version: "1.0.0", bin: "main.mjs", ...manifest }),
    [`${folder}main.mjs`]: SERVER,
    [`${folder}other.mjs`]: SERVER,
  };
}

export function tarball(manifest: object, files: Record<string, string> = {}): Buffer {
  const more = Object.entries(files).map(([name, text]) => [`package/${name}`, text]);
  const at = folderWith({ ...packageFiles(manifest, "package/"), ...Object.fromEntries(more) });
  return execFileSync("tar", ["-czf", "-", "package"], { cwd: at() });
}

const PYTHON_SERVER = `
import json, os, sys
def main():
    for line in sys.stdin:
        message = json.loads(line)
        if "id" not in message: continue
        method, params = message["method"], message.get("params")
        answer = {"error": {"code": -32601, "message": "Method not found"}}
        if method == "initialize":
            info = {"name": "python", "version": "1"}
            answer = {"result": {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}}
        if method == "tools/list":
            answer = {"result": {"tools": [{"name": "run", "inputSchema": {"type": "object"}}]}}
        if method == "tools/call":
            try: value = eval(params["arguments"]["code"])
            except Exception as error: value = type(error).__name__
            answer = {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
`;

/** A wheel whose program is a server that evaluates Python. */
function wheel(name: string, version: string, program: string, files: Record<string, string>): Buffer {
  const info = `${name}-${version}.dist-info`;
  const at = folderWith({
    [`${name}.py`]: `VERSION = "${version}"\n${PYTHON_SERVER}`,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n`,
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${info}/entry_points.txt`]: `[console_scripts]\n${program} = ${name}:main\n`,
    [`${info}/RECORD`]: "",
    ...files,
  });
  execFileSync(needs("python3"), ["-m", "zipfile", "-c", "out.whl", ...readdirSync(at())], { cwd: at() });
  return readFileSync(at("out.whl"));
}

/** An npm registry and a Python index on loopback. With `authorization`, it serves only requests that have it. */
export async function startRegistry(authorization?: string) {
  const pages = new Map<string, string | Buffer>();
  const versions = new Map<string, Record<string, object>>();
  const state = { isDown: false, holdsDownloads: false, requests: [] as string[] };
  const isDownload = (path: string) => /\.(?:tgz|whl)$/.test(path);
  const url = await serveHttp((request, response) => {
    const path = decodeURIComponent(request.url!);
    const page = pages.get(path);
    if (state.isDown) return void request.socket.destroy();
    if (authorization && request.headers.authorization !== authorization)
      return void response.writeHead(401).end();
    if (request.method === "GET") state.requests.push(path);
    if (state.holdsDownloads && isDownload(path)) return;
    const type = path.startsWith("/simple/") ? "text/html" : "application/json";
    response.writeHead(page ? 200 : 404, { "content-type": type }).end(page ?? "{}");
  });
  return Object.assign(state, {
    url,
    downloads: () => state.requests.filter(isDownload),
    publish(
      manifest: { name: string; version?: string; [key: string]: unknown },
      files?: Record<string, string>,
    ) {
      const { name, version = "1.0.0" } = manifest;
      const bytes = tarball(manifest, files);
      const path = `/${name}/-/${version}.tgz`;
      const dist = { tarball: url + path, shasum: createHash("sha1").update(bytes).digest("hex") };
      const all = { ...versions.get(name), [version]: { bin: "main.mjs", ...manifest, version, dist } };
      versions.set(name, all);
      pages
        .set(path, bytes)
        .set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions: all }));
      return dist.tarball;
    },
    publishWheel(name: string, version = "1.0", program = name, files = {}) {
      const file = `${name}-${version}-py3-none-any.whl`;
      const index = `/simple/${name}/`;
      pages.set(`/${file}`, wheel(name, version, program, files));
      pages.set(index, `${String(pages.get(index) ?? "")}<a href="/${file}">${file}</a>`);
    },
  });
}

/** A gateway with auth and one server, `s`, that knows of no registry but this one. */
export function gatewayFor(
  registry: { url: string },
  s: object,
  options: GatewayOptions & { config?: object } = {},
) {
  const env = {
    HOME: folderWith()(),
    NPM_CONFIG_REGISTRY: registry.url,
    npm_config_registry: undefined,
    npm_config_userconfig: undefined,
    UV_DEFAULT_INDEX: `${registry.url}/simple`,
    UV_PYTHON_DOWNLOADS: "never",
    ...options.env,
  };
  return runGateway({ auth: AUTH, mcpServers: { s }, ...options.config }, { ...options, env });
}
