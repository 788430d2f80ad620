import type { ServerList } from "../catalog/server-list.js";
import { fieldsOf } from "./fields.js";
import { operationsOfTool } from "./operation.js";
import { stem, wordsOf } from "./words.js";

/** BM25's k1 and b: how soon repeats stop counting, and how much a long field dilutes its words. */
const SATURATION = 2;
const DILUTION = 0.4;

export interface Postings {
  /** By stem, a flat list of pairs: a tool's position in its list, and how much it is about that stem (0 to 1). */
  readonly terms: ReadonlyMap<string, readonly number[]>;
  /** By operation, the positions of the tools that do it. */
  readonly operations: ReadonlyMap<string, readonly number[]>;
  /** By the upstream's name for it, each tool's position. */
  readonly positions: ReadonlyMap<string, number>;
}

export async function buildPostings(
  server: string,
  serverList: ServerList,
  addTerm: (term: string) => void,
): Promise<Postings> {
  const terms = new Map<string, number[]>();
  const operations = new Map<string, number[]>();
  const stems = new Map<string, string>();
  const positions = new Map<string, number>();
  let position = 0;
  await serverList.each(({ name, shown, definition }) => {
    const tool = definition.forget();
    const counts = new Map<string, number>();
    for (const { text, weight, usualLength } of fieldsOf(server, shown, tool)) {
      const words = wordsOf(text);
      const each = weight / (1 - DILUTION + (DILUTION * words.length) / usualLength);
      for (const word of words) {
        let term = stems.get(word);
        if (term === undefined) {
          stems.set(word, (term = stem(word)));
          addTerm(term);
        }
        counts.set(term, (counts.get(term) ?? 0) + each);
      }
    }
    for (const [term, count] of counts) append(terms, term, position, count / (count + SATURATION));
    const hintsReadOnly = tool.get("annotations")?.get("readOnlyHint")?.boolean === true;
    for (const operation of operationsOfTool(shown, hintsReadOnly)) append(operations, operation, position);
    positions.set(name, position++);
  });
  return { terms, operations, positions };
}

function append(lists: Map<string, number[]>, key: string, ...numbers: number[]): void {
  if (!lists.get(key)?.push(...numbers)) lists.set(key, numbers);
}
