import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import type { OAuthFlow } from "../../auth/upstream/oauth-flow.js";
import { Runtime } from "../../gateway/runtime.js";
import type { ServerList } from "../../catalog/server-list.js";
import type { Config, ServerConfig } from "../../config/config.js";
import { systemClock as clock, within } from "../../util/clock.js";
import { type ListKind, PROMPTS, TOOLS } from "../../protocol/mcp.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import { scrubText } from "../../telemetry/scrub.js";
import { KnownSecrets } from "../../telemetry/redact.js";
import { mapTexts } from "../edit/server-entry.js";
import type { DoctorReport, Finding } from "./report.js";
import { reviewDenials } from "./denials.js";
import { diagnose } from "./diagnose.js";
import { reviewHostLimits } from "./host-limits.js";
import { reviewProvider } from "./provider.js";
import { reviewNames, reviewSchemas } from "./review.js";
import { type ServerOutput, LogCapture } from "./log-capture.js";

/** Lists the named servers side by side, in a gateway that has no port, no audit trail and a store of its own. */
export async function examine(
  config: Config,
  names: readonly string[],
  timeoutMs: number,
  done: (report: DoctorReport) => void,
): Promise<{ servers: DoctorReport[]; gateway: DoctorReport }> {
  const dataDir = mkdtempSync(join(tmpdir(), "manifold-doctor-"));
  process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));

  const chosen = config.servers.filter(({ name }) => names.includes(name));
  if (chosen.some((server) => usesFolder(server, config.dataDir)))
    mkdirSync(config.dataDir, { recursive: true, mode: 0o700 });
  const servers = config.servers.map((server) =>
    needsCaller(server) ? { ...server, credentials: undefined, identityHeaders: undefined } : server,
  );
  const trial: Config = { ...config, servers, dataDir, store: undefined, audit: undefined, auth: undefined };
  const secrets = new KnownSecrets();
  secrets.learn(config.secrets);
  const capture = new LogCapture();
  const runtime = await Runtime.start(trial, {
    clock,
    log: capture.log,
    secrets,
    env: process.env,
    layers: [],
  });
  // It has no port, and a redirect URI needs an origin.
  runtime.origin = "http://127.0.0.1";
  // Programs are confined as `serve` would have them, though their homes are in the trial's folder.
  runtime.services.processes.sandbox.apply(config);
  try {
    const redacted = (report: DoctorReport): DoctorReport => ({
      ...report,
      findings: mapTexts(report.findings, (text, key) =>
        key === "code" ? text : scrubText(text, secrets.redact),
      ),
    });
    const signIn = reviewProvider(config.auth, runtime.services);
    const reports = await Promise.all(
      chosen.map(async (server) => {
        const report = await examineOne(runtime, server, capture.of(server.name), timeoutMs);
        done(report);
        return redacted(report);
      }),
    );
    return { servers: reports, gateway: redacted(await examineWhole(runtime, await signIn, timeoutMs)) };
  } finally {
    await runtime.close();
  }
}

async function examineOne(
  { generation, services }: Runtime,
  server: ServerConfig,
  output: ServerOutput,
  timeoutMs: number,
): Promise<DoctorReport> {
  const { name } = server;
  const { serverCatalog, upstream } = generation.servers.get(name)!;
  const silence = failure("timeout", `it gave no answer in ${timeoutMs / 1000} s`);
  const list = async (kind: ListKind): Promise<ServerList | Failure> =>
    (await within(clock, timeoutMs, serverCatalog.list(kind).warm())) ?? silence;
  const [tools, prompts] = await Promise.all([list(TOOLS), list(PROMPTS)]);

  if ("kind" in tools) {
    const finding = diagnose(server, tools, output.stderr);
    if (!needsCaller(server) || !["needs_sign_in", "exited"].includes(finding.code))
      return { name, status: "failed", findings: [finding] };
    const flow = services.credentials.accountFor(server)?.flow;
    if (flow) return examineOAuth(name, flow);
    const fix = "it takes each caller's own credential, which doctor lacks: try it from a host";
    return { name, status: "warning", findings: [{ ...finding, code: "needs_sign_in", fix }] };
  }
  const denials = await reviewDenials(generation.catalog, name, timeoutMs);
  const findings: Finding[] = [
    ...("kind" in prompts
      ? [diagnose(server, { ...prompts, reason: `its prompts cannot be listed: ${prompts.reason}` }, [])]
      : []),
    ...output.withheld.map((problem): Finding => ({
      code: "withheld",
      problem,
      fix: 'have the server corrected, or list the tool in "excludeTools"',
    })),
    ...output.unmatched.map((problem): Finding => ({
      code: "unmatched",
      problem,
      fix: "correct it, or remove it",
    })),
    ...reviewNames(server, tools, "kind" in prompts ? undefined : prompts, generation.catalog.policy),
    ...reviewSchemas(tools),
    ...denials,
  ];
  return {
    name,
    // With a caller's own credential it may list more.
    status: statusOf(findings, denials.length > 0 && !needsCaller(server)),
    era: upstream.status.era,
    tools: tools.entries.length,
    findings,
  };
}

/** A server that people connect their own accounts to is right to refuse the gateway. */
async function examineOAuth(name: string, flow: OAuthFlow): Promise<DoctorReport> {
  try {
    await flow.check();
    return { name, status: "ok", findings: [] };
  } catch (error) {
    const problem = `nobody could connect an account: ${(error as Error).message}`;
    const fix = 'check its "url" and "credentials"';
    return { name, status: "warning", findings: [{ code: "needs_sign_in", problem, fix }] };
  }
}

async function examineWhole(
  { generation }: Runtime,
  signIn: readonly Finding[],
  timeoutMs: number,
): Promise<DoctorReport> {
  const denials = await reviewDenials(generation.catalog, undefined, timeoutMs);
  const findings = [...denials, ...reviewHostLimits(generation.catalog, generation.config), ...signIn];
  return { name: "All servers together", status: statusOf(findings, denials.length > 0), findings };
}

function statusOf(findings: readonly Finding[], hasFailed: boolean): DoctorReport["status"] {
  return hasFailed ? "failed" : findings.length > 0 ? "warning" : "ok";
}

/** Such a server is tried with no credential, which still shows whether it can be reached. */
function needsCaller({ credentials, identityHeaders }: ServerConfig): boolean {
  return credentials ? credentials.type !== "clientCredentials" : identityHeaders !== undefined;
}

/** `serve` would have created the folder that `${dataDir}` names. */
function usesFolder({ transport }: ServerConfig, folder: string): boolean {
  return transport.usesFolder?.(folder) ?? false;
}
