import { stem, wordsOf } from "../../dist/search/words.js";
import { TOP } from "./sets.mjs";

const [K1, B] = [1.2, 0.75];

/** The baseline: textbook BM25 over each tool's server, name and description, with the product's stems. */
export function bm25(tools) {
  const termsOf = (text) => wordsOf(text).map(stem);
  const documents = tools.map(({ server, name, description }) =>
    termsOf(`${server} ${name} ${description ?? ""}`),
  );
  const meanLength = documents.flat().length / documents.length;
  const counts = new Map();
  for (const [tool, terms] of documents.entries())
    for (const term of terms) {
      if (!counts.has(term)) counts.set(term, new Map());
      counts.get(term).set(tool, (counts.get(term).get(tool) ?? 0) + 1);
    }
  return (query) => {
    const scores = new Map();
    for (const term of new Set(termsOf(query))) {
      const holders = counts.get(term) ?? new Map();
      const rarity = Math.log(1 + (tools.length - holders.size + 0.5) / (holders.size + 0.5));
      for (const [tool, count] of holders) {
        const damping = K1 * (1 - B + (B * documents[tool].length) / meanLength);
        scores.set(tool, (scores.get(tool) ?? 0) + (rarity * count * (K1 + 1)) / (count + damping));
      }
    }
    const best = [...scores].sort((a, b) => b[1] - a[1]).slice(0, TOP);
    return best.map(([tool]) => `${tools[tool].server}/${tools[tool].name}`);
  };
}
