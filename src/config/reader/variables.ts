import { basename, sep } from "node:path";
import type { Files } from "./files.js";
import type { ConfigLocation, Report } from "./report.js";
import type { Secrets } from "./secrets.js";
import { standInFor } from "./stand-ins.js";

/** Expanded text, split wherever `${caller}` stood. Joining fills that in without scanning the text again. */
export type Template = readonly string[];

type Lookup = (name: string) => Template | undefined;

/** What an included file may refer to. */
export interface VariableGrants {
  readonly hasName: (name: string) => boolean;
  /** The predefined variables, which are paths on the gateway's machine. */
  readonly hasPaths: boolean;
  readonly hasFiles: boolean;
}

interface VariablesOptions {
  readonly report: Report;
  readonly files: Files;
  readonly secrets: Secrets;
  /** Absent while the settings that decide it are being read. */
  readonly dataDir?: string;
  /** Absent in the main config, which may refer to anything. */
  readonly grants?: VariableGrants;
}

const REFERENCE = /^(?:env:)?([A-Za-z_][\w()]*)(?::-(.*))?$/s;
/** Gemini CLI's `$NAME`. Only a whole value counts, since passwords and shell scripts hold `$` too. */
const BARE_VALUE = /^(Bearer )?\$([A-Z_][A-Z\d_]*)$/;
const BARE_ANYWHERE = /\$([A-Z_][A-Z\d_]+)/g;
const ESCAPE_HINT = "for a literal ${, write $${";

/** Expands `${...}` in one pass. A failure is reported and gives undefined. */
export class Variables {
  readonly #lookup: Lookup;
  readonly #options: VariablesOptions;

  constructor(lookup: Lookup, options: VariablesOptions) {
    this.#lookup = lookup;
    this.#options = options;
  }

  static of(env: NodeJS.Dict<string>, options: VariablesOptions): Variables {
    return new Variables((name) => (typeof env[name] === "string" ? [env[name]] : undefined), options);
  }

  overriddenBy(values: ReadonlyMap<string, Template>): Variables {
    return new Variables((name) => values.get(name) ?? this.#lookup(name), this.#options);
  }

  backedBy(values: ReadonlyMap<string, Template>): Variables {
    return new Variables((name) => this.#lookup(name) ?? values.get(name), this.#options);
  }

  withDataDir(dataDir: string): Variables {
    return new Variables(this.#lookup, { ...this.#options, dataDir });
  }

  /** A variable that is not granted reads the same whether it is set or not. */
  restrictedTo(grants: VariableGrants, own: Pick<VariablesOptions, "report" | "files">): Variables {
    const lookup: Lookup = (name) => (grants.hasName(name) ? this.#lookup(name) : undefined);
    return new Variables(lookup, { ...this.#options, ...own, grants });
  }

  expand(text: string, at: ConfigLocation): string | undefined {
    return this.withoutCaller(this.template(text, at), at);
  }

  withoutCaller(template: Template | undefined, at: ConfigLocation): string | undefined {
    if (template === undefined || template.length === 1) return template?.[0];
    return this.#fail(at, '${caller} only expands in a server\'s "args" and "env"', "remove it here");
  }

  template(text: string, at: ConfigLocation): Template | undefined {
    const [, scheme = "", bareName] = BARE_VALUE.exec(text) ?? [];
    if (bareName === undefined) {
      this.#warnOfBareNames(text, at);
      return this.#scan(text, at);
    }
    const value = this.#valueOf(bareName) ?? this.#standIn(bareName, at, "");
    if (value) return concat([scheme], value);
    // It goes unnamed, since it may be a password that starts with "$".
    const fix = "set the variable; or, if the value is meant as it stands, put it in a variable of its own";
    return this.#fail(at, "this has the form $NAME, but no such variable is set", fix);
  }

  #scan(text: string, at: ConfigLocation): Template | undefined {
    const parts: (Template | undefined)[] = [];
    let rest = text;
    for (let start = rest.indexOf("${"); start !== -1; start = rest.indexOf("${")) {
      if (rest[start - 1] === "$") {
        parts.push([`${rest.slice(0, start)}{`]);
        rest = rest.slice(start + 2);
        continue;
      }
      const end = closingBrace(rest, start + 1);
      if (end === -1) return this.#fail(at, "a ${ is not closed", `add the }; ${ESCAPE_HINT}`);
      parts.push(
        [rest.slice(0, start)],
        this.#resolve(rest.slice(start + 2, end), at, text.slice(0, text.length - rest.length + start)),
      );
      rest = rest.slice(end + 1);
    }
    return parts.every((part) => part !== undefined) ? [...parts, [rest]].reduce(concat) : undefined;
  }

  #resolve(reference: string, at: ConfigLocation, before: string): Template | undefined {
    if (reference === "caller") return ["", ""];
    const predefined = this.#predefined(reference);
    const { grants } = this.#options;
    if (predefined !== undefined)
      return grants?.hasPaths === false
        ? this.#refuse(at, `\${${reference}}`, '"file"', "allow")
        : [predefined];
    if (reference === "dataDir") {
      return this.#fail(at, "${dataDir} is not known yet at this point", "write the path out");
    }
    if (reference.startsWith("file:")) {
      if (grants?.hasFiles === false) return this.#refuse(at, "other files", '"file"', "allow");
      return this.#fileContent(reference.slice("file:".length), at);
    }
    if (/^(input|command|config):[\w.-]+$/.test(reference)) {
      const fix = "put the value in an environment variable, and write ${NAME}";
      return this.#fail(at, `\${${reference}} needs an editor to fill it in`, fix);
    }

    const [, name, fallback] = REFERENCE.exec(reference) ?? [];
    if (name === undefined) {
      const fix = `write \${NAME} or \${NAME:-default}; ${ESCAPE_HINT}`;
      return this.#fail(at, "this ${...} is not a variable", fix);
    }
    const value = this.#valueOf(name);
    if (!value && grants?.hasName(name) === false)
      return this.#refuse(at, `the variable ${name}`, "it", "variables");
    const isEmpty = value === undefined || (value.length === 1 && value[0] === "");
    if (isEmpty && fallback !== undefined) return this.#scan(fallback, at);
    const fix = `set it in the environment or an "envFile", or write \${${name}:-default}`;
    return value ?? this.#standIn(name, at, before) ?? this.#fail(at, `the variable ${name} is not set`, fix);
  }

  #predefined(name: string): string | undefined {
    const { files, dataDir } = this.#options;
    const { workspace } = files;
    switch (name) {
      case "dataDir":
        return dataDir;
      case "userHome":
        return files.home;
      case "workspaceFolder":
        return workspace;
      case "workspaceFolderBasename":
        return basename(workspace);
      case "pathSeparator":
      case "/":
        return sep;
      default:
        return undefined;
    }
  }

  #valueOf(name: string): Template | undefined {
    const value = this.#lookup(name);
    if (value) this.#options.secrets.addNamed(name, value);
    return value;
  }

  #fileContent(pathText: string, at: ConfigLocation): Template | undefined {
    const path = this.withoutCaller(this.#scan(pathText, at), at);
    const content = path === undefined ? undefined : this.#options.files.read(path, at, "${file:...}");
    if (content === undefined) return this.#standIn(pathText, at, "");
    this.#options.secrets.add(content.trim());
    return [content.trim()];
  }

  #standIn(name: string, at: ConfigLocation, before: string): Template | undefined {
    if (!this.#options.files.noSecrets) return undefined;
    this.#options.report.excuse(at);
    return [standInFor(name, before)];
  }

  #warnOfBareNames(text: string, at: ConfigLocation): void {
    for (const [, name = ""] of text.matchAll(BARE_ANYWHERE)) {
      if (this.#lookup(name) === undefined) continue;
      const fix = `write \${${name}} to expand it, or $\${${name}} to leave it to a shell`;
      this.#options.report.warn(at, `$${name} is passed on as written`, fix);
    }
  }

  #refuse(at: ConfigLocation, what: string, grant: string, key: string): undefined {
    const fix = `write the value out, or have ${grant} added to this file's "${key}" in the main config`;
    return this.#fail(at, `this file may not read ${what}`, fix);
  }

  #fail(at: ConfigLocation, problem: string, fix: string): undefined {
    this.#options.report.error(at, problem, fix);
    return undefined;
  }
}

function concat(left: Template, right: Template): Template {
  return [...left.slice(0, -1), `${left.at(-1)}${right[0]}`, ...right.slice(1)];
}

/** Braces nest, as in `${A:-${B}}`. */
function closingBrace(text: string, opening: number): number {
  let depth = 0;
  for (let index = opening; index < text.length; index++) {
    if (text[index] === "{") depth++;
    else if (text[index] === "}" && --depth === 0) return index;
  }
  return -1;
}
