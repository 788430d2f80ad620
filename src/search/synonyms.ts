import { stem } from "./words.js";

/**
 * Words that mean the same in software, which WordNet does not know: to it, a folder is first of all a booklet.
 * A phrase is run together, as pairs of words are indexed. "Repo" needs no entry, since it begins "repository".
 */
const GROUPS = `
  directory folder dir
  pr prs mr pullrequest mergerequest
  issue bug ticket
  delete remove erase rm
  create add make
  update edit modify
  search find lookup
  run execute
  save write
  login signin
  logout signout
  url link
  email mail
  config setting
  image picture photo
  database db
  kubernetes k8s
  environment env
  variable var
  organization organisation org
  document doc
  message msg
  javascript js
  markdown md
`;

const SYNONYMS = new Map(
  GROUPS.trim()
    .split("\n")
    .flatMap((line) => {
      const group = line.trim().split(" ").map(stem);
      return group.map((term) => [term, group.filter((other) => other !== term)]);
    }),
);

/** The other stems that mean the same. */
export function synonymsOf(term: string): readonly string[] {
  return SYNONYMS.get(term) ?? [];
}
