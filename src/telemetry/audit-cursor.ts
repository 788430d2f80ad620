import { randomUUID } from "node:crypto";
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { TRAIL_START, type TrailPosition } from "./audit-tail.js";

const count = z.int().min(0);
const savedSchema = z.object({ version: z.literal(1), file: count, offset: count, lost: count });

/** How far a collector has got. It is kept beside the trail, for the next start and for others in the folder. */
export class AuditCursor {
  position = TRAIL_START;
  /** Entries that were deleted unsent, of which the collector has not been told. */
  lost = 0;
  readonly #path: string;
  #saved: string | undefined;

  constructor(dir: string) {
    this.#path = join(dir, "collector.json");
  }

  /** Takes over what another process has saved. Without a sound file, entries are sent again, not left out. */
  async load(): Promise<void> {
    try {
      const text = await readFile(this.#path, "utf8");
      if (text === this.#saved) return;
      this.#saved = text;
      const { file, offset, lost } = savedSchema.parse(JSON.parse(text));
      if (this.advance({ file, offset })) this.lost = lost;
    } catch {}
  }

  /** False if it is there already, or further. */
  advance(to: TrailPosition): boolean {
    const isAhead = (to.file - this.position.file || to.offset - this.position.offset) > 0;
    if (isAhead) this.position = to;
    return isAhead;
  }

  /** A full disk must not stop the sending. At worst, the next start repeats some entries. */
  async save(): Promise<void> {
    const text = JSON.stringify({ version: 1, ...this.position, lost: this.lost });
    const draft = `${this.#path}.${randomUUID()}.tmp`;
    try {
      await writeFile(draft, text, { mode: 0o600 });
      await rename(draft, this.#path);
      this.#saved = text;
    } catch {
      await rm(draft, { force: true }).catch(() => undefined);
    }
  }
}
