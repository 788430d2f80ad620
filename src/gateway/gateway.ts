import type { Readable, Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import type { Config } from "../config/config.js";
import type { LoadedConfig } from "../config/load.js";
import { StdioEndpoint } from "../downstream/stdio.js";
import { ignore } from "../protocol/call.js";
import { within } from "../util/clock.js";
import { Controls } from "./admin/controls.js";
import { Runtime } from "./runtime.js";
import { startProcessServices, type ProcessServices, type ProcessOptions } from "./process-services.js";
import { listenHttp, type HttpServer } from "./http-server.js";
import { Reloader, type ReloadResult } from "./reloader.js";

/** How long hosts get to take their last answers. A wait for the network, so it is real time. */
const FLUSH_MS = 2000;

export interface Gateway {
  /** Where `/mcp` is; absent on stdio. */
  readonly url: string | undefined;
  /** Settles when every upstream has been listed once, or has failed. */
  readonly discovered: Promise<void>;
  reload(): ReloadResult;
  /** Lets running calls finish, unless told not to, then ends every connection and process. */
  stop(options?: { readonly drain: boolean }): Promise<void>;
  /** Kills every child process at once. */
  kill(): void;
}

export interface Launch extends ProcessOptions {
  /** Reads the config again. */
  readonly load: () => LoadedConfig;
  /** If given, these are served in place of the configured address. */
  readonly pipes?: { readonly input: Readable; readonly output: Writable };
}

export async function startGateway(config: Config, { load, pipes, ...options }: Launch): Promise<Gateway> {
  const { log } = options;
  const processServices = await startProcessServices(config, options);
  const runtime = new Runtime(config, processServices);
  let server: HttpServer | undefined;
  const reloader = new Reloader(runtime, load, ({ listen }) => server?.useTls(listen.tls));
  const controls = new Controls(runtime, reloader);
  try {
    await runtime.start();
    server = pipes ? undefined : await listenHttp(runtime, controls);
  } catch (error) {
    reloader.close();
    await runtime.close();
    throw error;
  }
  const stdio = pipes && new StdioEndpoint(runtime.service, pipes.input, pipes.output, log);
  const { publicUrl } = config.listen;
  log.info(
    server ? `listening on ${server.url}` : "serving on stdio",
    publicUrl && server ? { publicUrl } : undefined,
  );

  let hurry: () => void = ignore;
  const hurried = new Promise<void>((resolve) => (hurry = resolve));
  let stopping: Promise<void> | undefined;

  async function stop(): Promise<void> {
    reloader.close();
    await drain(processServices, server, hurried);
    await Promise.race([server?.flush() ?? stdio?.close(), delay(FLUSH_MS, undefined, { ref: false })]);
    server?.close();
    await runtime.close();
  }

  return {
    url: server?.url,
    discovered: runtime.discover(),
    reload: () => reloader.reload(),
    stop(options) {
      stopping ??= stop();
      if (options?.drain === false) hurry();
      return stopping;
    },
    kill: () => processServices.processes.killAll(),
  };
}

/**
 * One node goes on listening meanwhile, since a running call may need its host's answer to finish. A replica
 * stops listening, which sends a balancer to the others, and answers reach it through them.
 */
async function drain(
  { activity, parked, store, limits, clock, log }: ProcessServices,
  server: HttpServer | undefined,
  hurried: Promise<void>,
): Promise<void> {
  const withdrawn = store.isShared ? server?.withdraw() : undefined;
  activity.startDraining();
  const idle = async (): Promise<void> => {
    await withdrawn;
    do {
      if (store.isShared) await parked.none();
      await activity.idle();
    } while (store.isShared && parked.pool.used > 0);
  };
  const isOver = Promise.race([idle(), hurried]).then(() => true);
  if (!(await within(clock, limits.shutdownMs, isOver))) {
    log.warn(`cancelling the calls that are still running after limits.shutdownMs (${limits.shutdownMs})`);
  }
  activity.cancelAll();
  await Promise.race([activity.idle(), delay(FLUSH_MS, undefined, { ref: false })]);
}
