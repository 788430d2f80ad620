import { CALLER } from "../../../sandbox/settings.js";
import type { Traits } from "../kind.js";
import { stateSettings, type KnownServer, type WrittenProgram } from "../../known-servers.js";

/** These read a file and write it back, or take git's index.lock, with no care for another call that does. */
const SERIAL_TOOLS: Partial<Record<KnownServer, RegExp>> = {
  // Older versions also truncate the file before they write it, so reads take their turn too.
  memory: /^(?:(?:create|add|delete)_\w+|read_graph|(?:search|open)_nodes)$/,
  filesystem: /^(?:write|edit|move)_file$/,
  git: /^git_(?!log$|show$|branch$)/,
};

const SHARED_THINGS: Partial<Record<KnownServer, string>> = {
  memory: "memory (and read what the others store)",
  git: "working tree (and commit what the others have staged)",
  playwright: "browser (and use the others' sign-ins and screenshots)",
};

/** What only the operator can decide. */
export interface SharingQuestion {
  readonly problem: string;
  readonly fix: string;
  /** Whether going on without an answer would show one caller's private data to another. */
  readonly stopsServer: boolean;
}

export function traitsOfKnown(
  server: KnownServer | undefined,
  program: WrittenProgram,
): Pick<Traits, "serialTools" | "ignoresCapabilities"> {
  const names = server && SERIAL_TOOLS[server];
  if (!names) return {};
  const settings = stateSettings(server, program);
  const isPerCaller = settings.length > 0 && settings.every(({ value }) => value.includes(CALLER));
  return { serialTools: { names, isPerCaller }, ignoresCapabilities: server === "memory" };
}

/** For an entry without `"isolation": "shared"`, in a gateway that tells callers apart. */
export function sharingQuestion(server: KnownServer, program: WrittenProgram): SharingQuestion | undefined {
  const setting = stateSettings(server, program).find(({ value }) => !value.includes(CALLER));
  if (!setting) return undefined;
  const stopsServer = server !== "git";
  return {
    problem: `should all callers share one ${SHARED_THINGS[server]}, or each have their own?`,
    fix: `for one each, put \${caller} in the path that ${setting.name} gives; for one that all share, set "isolation": "shared"`,
    stopsServer,
  };
}
