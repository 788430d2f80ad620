import type { ServerList } from "../../catalog/server-list.js";
import type { ServerConfig } from "../../config/config.js";
import { suggestKey } from "../../config/reader/suggest.js";
import type { Policy } from "../../policy/policy.js";
import type { Finding } from "./report.js";

export function namesOf(list: ServerList | undefined): string[] {
  return list ? [...list.byName.keys(), ...list.hidden] : [];
}

export function unmatched(problem: string, name: string, known: readonly string[]): Finding {
  const likely = suggestKey(name, known);
  return {
    code: "unmatched",
    problem,
    fix: likely ? `did you mean "${likely}"?` : "correct it, or remove it",
  };
}

export function reviewSchemas({ entries }: ServerList): Finding[] {
  const fix = 'have the server corrected, or list the tool in "excludeTools"';
  return entries.flatMap(({ name, problems }) =>
    problems.map((problem): Finding => ({ code: "schema", problem: `"${name}": ${problem}`, fix })),
  );
}

/** Where what a server lists differs from what hosts will see, or from what the config expects. */
export function reviewNames(
  server: ServerConfig,
  tools: ServerList,
  prompts: ServerList | undefined,
  policy: Policy,
): Finding[] {
  const toolNames = namesOf(tools);
  const allNames = [...toolNames, ...namesOf(prompts)];
  const denials = new Set(policy.nameDenials.map(({ at, pattern }) => at + pattern));

  const renamed = tools.entries
    .filter(({ shown, exposed }) => exposed !== (server.prefix ? `${server.name}__${shown}` : shown))
    .map(({ name, exposed }): Finding => ({
      code: "renamed",
      problem: `"${name}" is shown as "${exposed}", since hosts could not take its own name`,
      fix: 'to choose the name yourself, set it in the server\'s "tools"',
    }));
  const { includeTools = [], readOnlyTools } = server;
  const settings = Object.entries({
    includeTools,
    readOnlyTools,
    tools: [...server.tools.keys()],
  });
  return [
    ...renamed,
    ...settings.flatMap(([key, names]) =>
      names
        .filter((name) => !toolNames.includes(name))
        .map((name) => unmatched(`"${name}" in "${key}" is not one of its tools`, name, toolNames)),
    ),
    ...policy
      .unmatched(server.name, allNames)
      .filter(({ at, pattern }) => !denials.has(at + pattern))
      .map(({ at, pattern }) =>
        unmatched(
          `${at}: "${pattern}" matches no tool or prompt`,
          pattern.slice(server.name.length + 1),
          allNames,
        ),
      ),
  ];
}
