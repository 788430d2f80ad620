import type { Node } from "jsonc-parser";
import { type Document, readDocument } from "../../config/reader/document.js";
import { ConfigError, type ConfigIssue } from "../../config/reader/issue.js";
import { sortKeys } from "../../config/reader/keys.js";
import { loadConfig } from "../../config/load.js";
import { TOP_LEVEL, HOMES } from "../../config/schema.js";
import type { HttpEndpoint } from "../../net/config.js";
import { withDraft } from "./files.js";

export interface ConfigFile extends Document {
  /** The object of servers, under whichever name the file has it. */
  readonly servers: Node | undefined;
  readonly envFile: Node | undefined;
}

export function openConfigFile(file: string): ConfigFile {
  const document = readDocument(file);
  const keys = sortKeys(document.root, TOP_LEVEL, document.report, HOMES);
  return { ...document, servers: keys.get("mcpServers")?.value, envFile: keys.get("envFile")?.value };
}

/** The errors that `file` would have with this text. */
export function errorsOf(file: string, text: string, env: NodeJS.ProcessEnv): ConfigIssue[] {
  return withDraft(file, text, (draft) => {
    try {
      loadConfig(draft, { env });
      return [];
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return error.issues.map((issue) => ({ ...issue, file }));
    }
  });
}

/** How the remote server `namespace` would be reached with this text, or else the first error. */
export function remoteIn(
  file: string,
  text: string,
  env: NodeJS.ProcessEnv,
  namespace: string,
): HttpEndpoint | string {
  return withDraft(file, text, (draft) => {
    try {
      const transport = loadConfig(draft, { env }).config.servers.find(
        ({ name }) => name === namespace,
      )?.transport;
      return transport?.endpoint ?? "it is switched off";
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return `${error.issues[0]!.problem} (${error.issues[0]!.fix})`;
    }
  });
}

/** Throws the errors that an edit brings. Older ones pass: this shell may lack the gateway's variables. */
export function checkEdit(file: string, before: string, after: string, env: NodeJS.ProcessEnv): void {
  const kindOf = ({ problem }: ConfigIssue): string => problem.replace(/line \d+/, "");
  const old = errorsOf(file, before, env).map(kindOf);
  const added = errorsOf(file, after, env).filter((issue) => {
    const index = old.indexOf(kindOf(issue));
    if (index >= 0) old.splice(index, 1);
    return index < 0;
  });
  if (added.length > 0)
    throw new ConfigError(
      added.map((issue) => ({ ...issue, problem: `not changed, because then ${issue.problem}` })),
    );
}
