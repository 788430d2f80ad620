import { callerSegment } from "../../../config/reader/slug.js";
import { ANONYMOUS } from "../../../protocol/caller.js";
import { ownDataPath } from "../../../sandbox/data-paths.js";
import type { Launch } from "../../../sandbox/plan.js";
import { CALLER, confinementOf, hasOwnFolders } from "../../../sandbox/settings.js";
import { throttled } from "../../../telemetry/throttle.js";
import type { OpenTransport, Transport, TransportContext } from "../transport.js";
import { BrowserProfiles } from "./browser-profiles.js";
import type { StdioConfig } from "./config.js";
import { DeferredTransport } from "./deferred-transport.js";
import { MEMORY_VARIABLE, playwrightVariable } from "../../known-servers.js";
import { copyUnlessPresent } from "./memory-file.js";
import { Installer } from "./packages/installer.js";
import { StdioTransport } from "./transport.js";

/** Decides what each of a server's processes is started as, and waits for its package if need be. */
export function openerOf(config: StdioConfig, context: TransportContext): OpenTransport {
  const { command, cwd, program, hasAuth, known } = config;
  const log = throttled(context.log, context.clock);
  const output = throttled(context.log, context.clock);
  const installer = config.package && new Installer({ ...context, ...config.package, program, hasAuth });
  const profiles = known?.server === "playwright" ? new BrowserProfiles() : undefined;

  // Chromium's own sandbox cannot be set up inside the gateway's.
  const preset = profiles && confinementOf(program, hasAuth) && { [playwrightVariable("sandbox")]: "false" };

  return (receiver, { credential, redact }, callerId) => {
    if (known?.refusal) throw new Error(known.refusal);
    const open = (): Transport => {
      carryOverMemory(config, callerId, context);
      const { args, env } = config.launch(callerId);
      const written: Launch = { command, cwd, args, env: { ...preset, ...env } };
      const direct = installer?.acquire(written) ?? written;
      const profile = profiles?.take(direct, callerId);
      const launch = profile?.launch ?? direct;
      const release = (): void => (installer?.release(), profile?.release?.());
      const setup = {
        ...context,
        config,
        launch,
        release,
        callerId,
        env: credential?.env,
        redact,
        log,
        output,
      };
      try {
        return new StdioTransport(setup, receiver);
      } catch (error) {
        release();
        throw error;
      }
    };
    const fetching = installer?.prepare();
    return fetching ? new DeferredTransport(fetching, open, receiver) : open();
  };
}

function carryOverMemory(
  { program, hasAuth, known }: StdioConfig,
  callerId: string,
  { processes, log }: TransportContext,
): void {
  const path = program.env[MEMORY_VARIABLE];
  if (!known?.earlierMemory || !path || (path.includes(CALLER) && callerId !== ANONYMOUS.id)) return;
  const segment = callerSegment(callerId);
  const to =
    hasOwnFolders(program, hasAuth) && program.dataTexts.includes(path)
      ? ownDataPath(processes.sandbox.homes, program, path.slice(program.dataDir.length), segment)
      : path.replaceAll(CALLER, segment);
  const from = copyUnlessPresent(known.earlierMemory, to);
  if (from) log.info(`its memory in ${to} starts as a copy of ${from}`);
}
