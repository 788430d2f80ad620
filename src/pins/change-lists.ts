import { LRUCache } from "lru-cache";
import type { DefinitionChange, DiffLine } from "../catalog/definition-change.js";
import { diffLines } from "./diff.js";
import type { DefinitionStore } from "./definition-store.js";
import type { StoredChange } from "./page.js";

const MAX_BYTES = 64 * 1024 * 1024;
/** Allows for the wordings and the lines of their diff. */
const BYTES_PER_CHARACTER = 4;
const BYTES_PER_CHANGE = 512;

export interface ChangeList {
  readonly pending: readonly DefinitionChange[];
  readonly history: readonly DefinitionChange[];
}

/** Each server's changes, which the console polls. Its pages are read again only after an edit. */
export class ChangeLists {
  readonly #known = new LRUCache<string, ChangeList & { readonly revision: string }>({ maxSize: MAX_BYTES });

  async of(server: string, definitions: DefinitionStore): Promise<ChangeList> {
    const revision = await definitions.revision();
    const known = this.#known.get(server);
    if (known && known.revision === revision) return known;

    const pending: DefinitionChange[] = [];
    const history: DefinitionChange[] = [];
    let size = BYTES_PER_CHANGE;
    const take = (change: StoredChange): DefinitionChange => {
      size += BYTES_PER_CHANGE + BYTES_PER_CHARACTER * ((change.before?.length ?? 0) + change.after.length);
      return withDiff(server, change);
    };
    await definitions.read((page) => {
      pending.push(...page.pending().map(take));
      history.push(...page.history().map(take));
    });
    // Pages that were read during an edit belong to no revision.
    if (revision !== undefined && revision === (await definitions.revision()))
      this.#known.set(server, { pending, history, revision }, { size });
    return { pending, history };
  }

  forget(server: string): void {
    this.#known.delete(server);
  }
}

function withDiff(server: string, { before, after, ...change }: StoredChange): DefinitionChange {
  let diff: DiffLine[] | undefined;
  return {
    server,
    ...change,
    // Worked out when asked, since most changes are only counted.
    get diff(): DiffLine[] {
      return (diff ??= diffLines(before, after));
    },
  };
}
