import { execFile } from "node:child_process";
import { chownSync, copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Child } from "./child.js";
import { freePort } from "./net.js";
import { needs } from "./programs.js";
import { vitest } from "./runner.js";

const NOBODY = 65534;

export interface GiteaUser {
  readonly name: string;
  readonly password: string;
  readonly email: string;
}

export interface TestGitea {
  /** Also its OpenID issuer. The REST API is under `/api/v1`, and is described at `/swagger.v1.json`. */
  readonly origin: string;
  addUser(name: string): Promise<GiteaUser>;
  /** A personal access token, for `Authorization: Bearer`. */
  addToken(user: GiteaUser, scopes?: readonly string[]): Promise<string>;
  addOAuthApplication(redirectUri: string): Promise<{ clientId: string; clientSecret: string }>;
  /** Calls the REST API, as the administrator unless a user is given. */
  api<T>(method: string, path: string, body?: object, user?: GiteaUser): Promise<T>;
  close(): Promise<void>;
}

function userNamed(name: string): GiteaUser {
  return { name, password: `password-of-${name}`, email: `${name}@example.test` };
}

function settings(port: number): string {
  return `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`;
}

/** A real `gitea`, from PATH, offline on a free loopback port. It stops when the test ends. */
export async function startGitea(): Promise<TestGitea> {
  let program = needs("gitea");
  const folder = mkdtempSync(join(tmpdir(), "manifold-gitea-"));
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const config = join(folder, "app.ini");
  writeFileSync(config, settings(port));

  // Gitea does not run as root, and the user that it runs as instead may not reach root's programs.
  const runAs = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (runAs) {
    copyFileSync(program, (program = join(folder, "gitea")));
    for (const path of [folder, config]) chownSync(path, NOBODY, NOBODY);
  }
  const env = { PATH: process.env.PATH, HOME: folder, GITEA_WORK_DIR: folder };
  const options = { ...runAs, cwd: folder, env };
  const server = new Child("gitea", [program, "web", "--config", config], options);

  async function close(): Promise<void> {
    await server.stop("SIGKILL");
    rmSync(folder, { recursive: true, force: true });
  }
  vitest?.onTestFinished(close);

  const isUp = () =>
    fetch(`${origin}/api/healthz`).then(
      (response) => response.ok,
      () => false,
    );
  await server.until("listen", isUp, { limitMs: 60_000, pollMs: 100 });

  const admin = userNamed("administrator");
  const account = ["--username", admin.name, "--password", admin.password, "--email", admin.email];
  const create = ["admin", "user", "create", "--admin", "--must-change-password=false", "--config", config];
  await promisify(execFile)(program, [...create, ...account], options);

  async function api<T>(method: string, path: string, body?: object, user = admin): Promise<T> {
    const response = await fetch(`${origin}/api/v1${path}`, {
      method,
      headers: {
        authorization: `Basic ${btoa(`${user.name}:${user.password}`)}`,
        "content-type": "application/json",
      },
      body: body ? JSON.stringify(body) : null,
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`Gitea answered ${method} ${path} with ${response.status}: ${text}`);
    return (text ? JSON.parse(text) : undefined) as T;
  }

  let tokens = 0;
  return {
    origin,
    api,
    close,
    async addUser(name) {
      const user = userNamed(name);
      const { email, password } = user;
      await api("POST", "/admin/users", { username: name, email, password, must_change_password: false });
      return user;
    },
    async addToken(user, scopes = ["all"]) {
      const token = { name: `token-${++tokens}`, scopes };
      return (await api<{ sha1: string }>("POST", `/users/${user.name}/tokens`, token, user)).sha1;
    },
    async addOAuthApplication(redirectUri) {
      const application = { name: "Manifold", redirect_uris: [redirectUri], confidential_client: true };
      const made = await api<{ client_id: string; client_secret: string }>(
        "POST",
        "/user/applications/oauth2",
        application,
      );
      return { clientId: made.client_id, clientSecret: made.client_secret };
    },
  };
}
