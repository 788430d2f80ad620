import { GATEWAY } from "../../../protocol/caller.js";
import type { TransportConfig, UpstreamKind } from "../kind.js";
import { adviseOnProgram } from "./advice.js";
import { readStdio, STDIO_DEFAULTS, STDIO_KEYS, type StdioConfig, type StdioDefaults } from "./config.js";
import { openerOf } from "./opener.js";
import { traitsOfKnown } from "./sharing-rules.js";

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
  const { program, known, package: _, hasAuth: __, ...settings } = config;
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
      ...traitsOfKnown(known?.server, program),
    },
    // Arguments count, since `npx` runs whatever they name.
    destinations: [[command, args]],
    givenValues: [...Object.entries(env).map(([name, value]) => `${name}=${value}`), ...args],
    // Spread, so that a new setting counts too. JSON leaves out `launch`, and whatever is undefined.
    fingerprintInput: { settings: { type, ...settings, home, sandbox, refusal: known?.refusal }, launches },
    advise: (failure) => adviseOnProgram(config, failure),
    usesFolder: (folder) => [cwd, ...args, ...Object.values(env)].some((text) => text.includes(folder)),
    opener: (context) => openerOf(config, context),
  };
}
