import type { DefinitionChange } from "../../../../catalog/definition-change.js";
import type { Changes } from "../../../api/contract.js";

export const keyOf = ({ server, tool, digest, at, state }: DefinitionChange): string =>
  `${server}/${tool} ${digest} ${at} ${state === "removed"}`;

/** The changes on the screen. Each keeps its place and its diff until the admin asks for the latest, so nothing moves. */
export class ShownChanges {
  rows: readonly DefinitionChange[];

  constructor(
    /** The filters and the page that they were fetched for. */
    readonly query: string,
    public latest: Changes,
  ) {
    this.rows = latest.changes;
  }

  /** How many of the latest are not on the screen. */
  get unseen(): number {
    const keys = new Set(this.rows.map(keyOf));
    return this.latest.changes.filter((change) => !keys.has(keyOf(change))).length;
  }

  get isLatest(): boolean {
    return this.rows.map(keyOf).join() === this.latest.changes.map(keyOf).join();
  }

  update(latest: Changes): void {
    this.latest = latest;
    if (this.rows.length === 0) return this.showLatest();
    for (const change of latest.changes) this.restate([change], change.state, change.approvedBy);
  }

  showLatest(): void {
    this.rows = this.latest.changes;
  }

  restate(changes: readonly DefinitionChange[], state: DefinitionChange["state"], approvedBy?: string): void {
    const keys = new Set(changes.map(keyOf));
    this.rows = this.rows.map((row) => (keys.has(keyOf(row)) ? { ...row, state, approvedBy } : row));
  }
}
