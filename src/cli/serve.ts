import { createGateway } from "../gateway/gateway.js";
import { ignore } from "../protocol/call.js";
import { systemClock } from "../util/clock.js";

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
export async function serve({ config, host, port, stdio }: ServeOptions): Promise<void> {
  const { stdin, stdout, stderr } = process;
  // Libraries warn on it, and a write that fails, as to a full disk, would otherwise end the process.
  stderr.on("error", ignore);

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

  const starting = createGateway(
    { config, log: stdio ? stderr : stdout },
    { host, port, stdio: stdio ? { input: stdin, output: stdout } : undefined },
  );
  // From now, since with no listener it would end the process.
  process.on("SIGHUP", () => void starting.then((started) => started.reload(), ignore));
  const gateway = await starting;
  try {
    if (!stdio) await gateway.listen();
    gateway.log.info(`stopping (${await stopRequested}); running calls may finish`);
  } finally {
    await gateway.close();
  }
}
