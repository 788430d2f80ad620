import type { Readable, Writable } from "node:stream";
import type { Gateway, GatewayOptions } from "../api/types.js";
import { explain } from "../config/reader/issue.js";
import { StdioEndpoint } from "../downstream/stdio.js";
import { ignore } from "../protocol/call.js";
import { createLog, type Log } from "../telemetry/log.js";
import { KnownSecrets } from "../telemetry/redact.js";
import { LONGEST_TIMER_MS, systemClock, within, type Clock } from "../util/clock.js";
import { Controls } from "./admin/controls.js";
import { HttpHandler } from "./http-handler.js";
import { listenHttp, type HttpServer } from "./http-server.js";
import { checkOptions, configLoader } from "./options.js";
import type { ProcessServices } from "./process-services.js";
import { Reloader, type ReloadResult } from "./reloader.js";
import { Runtime } from "./runtime.js";
import { StdioPage } from "./stdio-page.js";

/** How long hosts get to take their last answers. A wait for the network, so it is real time. */
const FLUSH_MS = 2000;

/** What the command line and the tests set, beyond the public options. */
export interface InternalOptions {
  readonly clock?: Clock;
  readonly env?: NodeJS.ProcessEnv;
  /** Overrides `listen.host`, as `port` does `listen.port`. */
  readonly host?: string | undefined;
  readonly port?: number | undefined;
  /** Served from the start, in place of HTTP. */
  readonly stdio?: { readonly input: Readable; readonly output: Writable } | undefined;
}

export interface InternalGateway extends Gateway {
  readonly log: Log;
  /** Settles when every upstream has been listed once, or has failed. */
  readonly discovered: Promise<void>;
  reload(): ReloadResult;
  readonly listen: () => Promise<string>;
  /** Without `drain`, running calls are cancelled at once. */
  readonly close: (options?: { readonly drain: boolean }) => Promise<void>;
}

export async function createGateway(
  options: GatewayOptions,
  { clock = systemClock, env = process.env, host, port, stdio }: InternalOptions = {},
): Promise<InternalGateway> {
  checkOptions(options);
  const load = configLoader(options.config, { env, host, port, stdio: stdio !== undefined });
  const { config, warnings } = load();
  const secrets = new KnownSecrets();
  secrets.learn(config.secrets);
  const stream = options.log ?? process.stderr;
  const log = createLog({ level: config.logLevel, stream, redact: secrets.redact });
  for (const warning of warnings) log.warn(explain(warning));

  const layers = [...(options.layers ?? [])];
  // With a host on stdio, standard output carries the protocol.
  const stdout = stdio && process.stderr;
  const runtime = await keepingAlive(Runtime.start(config, { clock, log, secrets, env, layers, stdout }));
  const { services } = runtime;
  let server: HttpServer | undefined;
  const reloader = new Reloader(runtime, load, ({ listen }) => server?.useTls(listen.tls));
  const http = new HttpHandler(runtime, new Controls(runtime, reloader));
  const stdioPage = (runtime.stdioPage = stdio && new StdioPage(services));
  const stdioEndpoint = stdio && new StdioEndpoint(runtime.service, stdio.input, stdio.output, log);
  if (stdio) log.info("serving on stdio");

  let listening: Promise<string> | undefined;
  let closing: Promise<void> | undefined;
  let skipDrain: () => void = ignore;
  const drainSkipped = new Promise<void>((resolve) => (skipDrain = resolve));

  async function listen(): Promise<string> {
    server = await listenHttp(runtime, http.handle);
    const { publicUrl } = runtime.generation.config.listen;
    log.info(`listening on ${server.url}`, publicUrl ? { publicUrl } : undefined);
    return server.url;
  }

  async function close(): Promise<void> {
    reloader.close();
    if (listening && !server) await listening.catch(ignore);
    await drain(services, server, drainSkipped);
    await within(systemClock, FLUSH_MS, Promise.all([http.close(), stdioEndpoint?.close()]));
    server?.close();
    await stdioPage?.close();
    await runtime.close();
    log.info("stopped");
    await log.close();
  }

  return {
    log,
    handler: http.handle,
    // A turn later, so that a gateway that finds its port in use is closed before it starts any server.
    discovered: new Promise(setImmediate).then(() => (closing ? undefined : runtime.discover())),
    reload: () => reloader.reload(),
    listen() {
      if (closing) return Promise.reject(new Error("The gateway has been closed"));
      return (listening ??= listen().catch((error: unknown) => {
        listening = undefined;
        throw error;
      }));
    },
    close(how) {
      if (how?.drain === false) skipDrain();
      return (closing ??= keepingAlive(close()));
    },
  };
}

/** The clock's timers do not keep the process alive, and a start or a drain may have nothing else that does. */
function keepingAlive<T>(work: Promise<T>): Promise<T> {
  const timer = setInterval(ignore, LONGEST_TIMER_MS);
  return work.finally(() => clearInterval(timer));
}

/**
 * One node goes on listening meanwhile, since a running call may need its host's answer to finish. A replica
 * stops listening, which sends a balancer to the others, and answers reach it through them.
 */
async function drain(
  { activity, parked, store, limits, clock, log }: ProcessServices,
  server: HttpServer | undefined,
  skipped: Promise<void>,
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
  const isOver = Promise.race([idle(), skipped]).then(() => true);
  if (!(await within(clock, limits.shutdownMs, isOver))) {
    log.warn(`cancelling the calls that are still running after limits.shutdownMs (${limits.shutdownMs})`);
  }
  activity.cancelAll();
  await within(systemClock, FLUSH_MS, activity.idle());
}
