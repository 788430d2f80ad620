import { startGateway } from "../gateway/gateway.js";
import { explain } from "../config/reader/issue.js";
import { loadConfig, type LoadedConfig } from "../config/load.js";
import { ignore } from "../protocol/call.js";
import { systemClock } from "../util/clock.js";
import { createLog } from "../telemetry/log.js";
import { KnownSecrets } from "../telemetry/secrets.js";
import { tuneEngine } from "./engine.js";

export interface ServeOptions {
  readonly config: string;
  readonly host?: string;
  readonly port?: number;
  readonly stdio?: boolean;
}

const STOP_SIGNALS = ["SIGTERM", "SIGINT"] as const;
/** npm and shells pass on a signal that the whole process group has had already. That is not a second one. */
const REPEAT_MS = 1000;

/** Runs the gateway until it is told to stop. */
export async function serve({ config: file, host, port, stdio }: ServeOptions): Promise<void> {
  tuneEngine();
  const { env, stdin, stdout, stderr } = process;
  // Libraries warn on it, and a write that fails, as to a full disk, would otherwise end the process.
  stderr.on("error", ignore);
  const load = (): LoadedConfig => loadConfig(file, { env, host, port, stdio });
  const { config, warnings } = load();
  const secrets = new KnownSecrets();
  secrets.learn(config.secrets);
  const log = createLog({ level: config.logLevel, stream: stdio ? stderr : stdout, redact: secrets.redact });
  for (const warning of warnings) log.warn(explain(warning));

  const stopRequested = new Promise<string>((resolve) => {
    let firstAt: number | undefined;
    for (const signal of STOP_SIGNALS) {
      process.on(signal, () => {
        if (systemClock.monotonic() - (firstAt ??= systemClock.monotonic()) > REPEAT_MS) process.exit(1);
        resolve(signal);
      });
    }
    if (stdio) stdin.on("close", () => resolve("end of input")).on("end", () => resolve("end of input"));
    stdout.on("error", () => stdio && resolve("output closed"));
  });

  const pipes = stdio ? { input: stdin, output: stdout } : undefined;
  const starting = startGateway(config, { clock: systemClock, log, secrets, env, load, pipes });
  // From now, since with no listener it would end the process.
  process.on("SIGHUP", () => void starting.then((started) => started.reload(), ignore));
  const gateway = await starting;
  process.on("exit", () => gateway.kill());
  // The clock's timers do not hold the process, and a drain may have nothing else that does.
  const hold = setInterval(() => undefined, 2 ** 30);
  log.info(`stopping (${await stopRequested}); running calls may finish`);
  await gateway.stop();
  log.info("stopped");
  await log.close();
  clearInterval(hold);
}
