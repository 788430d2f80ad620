import { GATEWAY } from "../../../protocol/caller.js";
import { throttled } from "../../../telemetry/throttle.js";
import type { TransportConfig, UpstreamKind } from "../kind.js";
import { adviseOnProgram } from "./advice.js";
import { readStdio, STDIO_DEFAULTS, STDIO_KEYS, type StdioConfig, type StdioDefaults } from "./config.js";
import { StdioTransport } from "./transport.js";

export const stdio: UpstreamKind<typeof STDIO_KEYS, StdioDefaults> = {
  type: "stdio",
  typeAliases: ["local"],
  markers: ["command"],
  purpose: "to run a program",
  keys: STDIO_KEYS,
  defaults: STDIO_DEFAULTS,
  credentialsIn: "env",
  read(entry, options) {
    const config = readStdio(entry, options);
    return config && { ...config, ...transportOf(config) };
  },
};

function transportOf(config: StdioConfig): TransportConfig {
  const { type } = stdio;
  const { program, ...settings } = config;
  const { command, cwd } = settings;
  const { home, sandbox } = program;
  const { args, env } = config.launch(GATEWAY.id);
  // With one caller, `${caller}` could not be told from that caller's name written out.
  const launches = [config.launch("a"), config.launch("b")];
  return {
    type,
    traits: {
      startsProcess: true,
      canBeStateless: false,
      differsByCaller: JSON.stringify(launches[0]) !== JSON.stringify(launches[1]),
      isLegacyOnly: false,
    },
    // Arguments count, since `npx` runs whatever they name.
    destinations: [[command, args]],
    givenValues: [...Object.entries(env).map(([name, value]) => `${name}=${value}`), ...args],
    // Spread, so that a new setting counts too. JSON leaves out `launch`, and whatever is undefined.
    fingerprintInput: { settings: { type, ...settings, home, sandbox }, launches },
    advise: (failure) => adviseOnProgram(config, failure),
    usesFolder: (folder) => [cwd, ...args, ...Object.values(env)].some((text) => text.includes(folder)),
    opener(context) {
      const log = throttled(context.log, context.clock);
      const output = throttled(context.log, context.clock);
      return (receiver, { credential, redact }, callerId) =>
        new StdioTransport(
          { ...context, config, callerId, env: credential?.env, redact, log, output },
          receiver,
        );
    },
  };
}
