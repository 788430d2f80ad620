// The browser client imports these, and compiles whatever this file imports.

/** A tool's definition that was new, differed from the one before, or was removed. */
export interface DefinitionChange {
  readonly server: string;
  /** The upstream's own name. */
  readonly tool: string;
  /** Of the new definition. An approval names it, so that it cannot land on a later one. */
  readonly digest: string;
  readonly at: number;
  /** `recorded` on a server that is not pinned. */
  readonly state: "recorded" | "pending" | "approved" | "removed";
  readonly approvedBy?: string;
  /** Lines of the definition as indented JSON. For a new tool, all are added. */
  readonly diff: readonly DiffLine[];
}

export interface DiffLine {
  readonly kind: "same" | "added" | "removed";
  readonly text: string;
  /** Of a line that replaces a similar one, or is replaced by it: the spans of `text` that differ. */
  readonly words?: readonly (readonly [start: number, end: number])[];
}
