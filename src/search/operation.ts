import { stem, wordsOf } from "./words.js";

/** The verbs of each thing that can be done to a subject. Those after the bar are nouns in a tool's name. */
const VERBS: Readonly<Record<string, string>> = {
  read:
    "get list read retrieve fetch show view see display search find query look lookup locate check inspect " +
    "describe browse count recall summarize print dump enumerate identify verify compare | load review",
  create: "create add new make insert register post start generate raise remember | file log record",
  change:
    "update edit modify change patch set alter adjust amend replace rewrite fix correct mark assign rename",
  remove: "delete remove clear erase wipe purge discard destroy forget trash unlink unset empty",
};

const [IN_NAMES, IN_QUERIES] = [1, 2].map(
  (sides) =>
    new Map(
      Object.entries(VERBS).flatMap(([operation, verbs]) =>
        wordsOf(verbs.split("|", sides).join(" ")).map((verb) => [stem(verb), operation]),
      ),
    ),
) as [Map<string, string>, Map<string, string>];

/** What a tool does, by its name or else by its hint. The hint only ranks here, so it need not be trusted. */
export function operationsOfTool(name: string, hintsReadOnly: boolean): string[] {
  const named = new Set(wordsOf(name).flatMap((word) => IN_NAMES.get(stem(word)) ?? []));
  return named.size === 0 && hintsReadOnly ? ["read"] : [...named];
}

export function operationOfVerb(verb: string): string | undefined {
  return IN_QUERIES.get(stem(verb));
}
