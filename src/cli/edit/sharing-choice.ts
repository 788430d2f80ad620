import {
  forEachCaller,
  knownServer,
  MEMORY_VARIABLE,
  runsInContainer,
  stateSettings,
} from "../../upstream/known-servers.js";
import { mapTexts, type ServerEntry } from "./server-entry.js";

const FOR_ALL = 'for one that all share, remove ${caller} and set "isolation": "shared"';

/**
 * Writes whether callers share what a known server keeps. Unless told that they do, a memory or a browser profile
 * is each caller's own, and a repository, which cannot be, is everyone's.
 */
export function withSharingChoice(
  written: ServerEntry,
  namespace: string,
  isShared = false,
): { entry: ServerEntry; notes: string[] } {
  const shared = { ...written, isolation: "shared" };
  const program = {
    command: written.command ?? "",
    args: (written.args ?? []).map(String),
    env: written.env ?? {},
  };
  const server = knownServer(program);
  if (!server || written.isolation === "shared") return { entry: isShared ? shared : written, notes: [] };

  const settings = stateSettings(server, program);
  if (server === "memory" && settings.length === 0 && !runsInContainer(program)) {
    const path = `\${dataDir}/${namespace}${isShared ? "" : "-${caller}"}.jsonl`;
    const entry = { ...(isShared ? shared : written), env: { ...written.env, [MEMORY_VARIABLE]: path } };
    return { entry, notes: isShared ? [] : [`each caller has a memory of their own (${FOR_ALL})`] };
  }
  if (isShared) return { entry: shared, notes: [] };

  const fixed = settings.filter(({ value }) => !value.includes("${caller}"));
  if (fixed.length === 0) return { entry: written, notes: [] };
  const names = fixed.map(({ name }) => name).join(" and ");
  if (server === "git") {
    const note = `all callers share one working tree (for one each, put \${caller} in ${names} and remove "isolation")`;
    return { entry: shared, notes: [note] };
  }
  const changes = fixed.flatMap((setting) => {
    const own = forEachCaller(setting);
    return own === undefined ? [] : [{ from: setting.value, to: own, name: setting.name }];
  });
  if (changes.length < fixed.length) {
    const note = `with "auth" it starts only once you choose: put \${caller} in ${names}, or set "isolation": "shared"`;
    return { entry: written, notes: [note] };
  }
  const change = (text: string): string =>
    changes.reduce(
      (now, { name, from, to }) => (now === from ? to : now === `${name}=${from}` ? `${name}=${to}` : now),
      text,
    );
  const { args, env } = written;
  return {
    entry: { ...written, ...mapTexts({ ...(args && { args }), ...(env && { env }) }, change) },
    notes: [`each caller has their own ${names}, and what it names now is left as it is (${FOR_ALL})`],
  };
}
