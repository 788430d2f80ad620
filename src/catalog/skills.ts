import { Json } from "../json/json.js";
import type { Scope } from "../policy/scope.js";
import { SKILLS_EXTENSION } from "../protocol/mcp.js";
import type { CatalogEntry } from "./entry.js";

export const SKILL_FILE = "SKILL.md";
const DIRECTORY = "inode/directory";

/** A server's settings for the extension, if its description declares it. */
export function skillSettingsIn(description: Json): Json | undefined {
  return description.get("capabilities")?.get("extensions")?.get(SKILLS_EXTENSION);
}

/** The URI of the skill's folder, with its last slash. Absent unless `uri` is that of a SKILL.md. */
export function skillFolderOf(uri: string): string | undefined {
  return uri.endsWith(`/${SKILL_FILE}`) ? uri.slice(0, -SKILL_FILE.length) : undefined;
}

export function isInSkill({ name }: CatalogEntry, uri: string): boolean {
  return uri.startsWith(skillFolderOf(name) ?? name);
}

/** Its own URI and its files'. A dynamic skill lists none. */
export function urisOfSkill(skill: Json): string[] {
  const kept = skill.forget();
  const files = kept.get("resources");
  return [kept, ...(files?.isArray ? files.items() : [])].map((each) => each.get("uri")?.string ?? "");
}

/** A skill's list of files must be complete, so one that is denied withholds the whole skill. */
export function allowsSkill(scope: Scope, server: string, skill: Json): boolean {
  return urisOfSkill(skill).every((uri) => scope.allowsUri(server, uri));
}

/** A directory is judged with its slash, so that a rule for `folder/*` covers the folder. */
export function allowsChild(scope: Scope, server: string, child: Json): boolean {
  const uri = child.get("uri")?.string ?? "";
  return scope.allowsUri(server, child.get("mimeType")?.string === DIRECTORY ? withSlash(uri) : uri);
}

export function withSlash(directory: string): string {
  return directory.endsWith("/") ? directory : `${directory}/`;
}

/** What a directory holds, as far as the skills' lists of files tell. */
export function childrenOf(directory: string, skills: readonly CatalogEntry[]): Json[] {
  const folder = withSlash(directory);
  const children = new Map<string, Json>();
  for (const skill of skills.filter((each) => isInSkill(each, folder))) {
    for (const uri of urisOfSkill(skill.definition).filter((each) => each.startsWith(folder))) {
      const [name = "", below] = uri.slice(folder.length).split("/", 2);
      const mimeType = below === undefined ? undefined : DIRECTORY;
      children.set(name, Json.of({ uri: folder + name, name, mimeType }));
    }
  }
  return [...children.values()];
}
