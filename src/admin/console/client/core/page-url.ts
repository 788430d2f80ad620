export type QueryChange = Readonly<Record<string, string>>;

/** What a page shows is all in the query of its address, so that any state can be bookmarked. */
export class PageUrl {
  constructor(private readonly onChange: () => void) {
    addEventListener("popstate", onChange);
  }

  get(name: string): string {
    return new URLSearchParams(location.search).get(name) ?? "";
  }

  get offset(): number {
    return Math.max(0, Number.parseInt(this.get("offset")) || 0);
  }

  /** An empty value removes its name. */
  with(change: QueryChange): string {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(change)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    return url.pathname + url.search;
  }

  go(change: QueryChange): void {
    history.pushState(undefined, "", this.with(change));
    this.onChange();
  }

  /** Goes back to the first page, and leaves no step in the history for each keystroke. */
  filter(change: QueryChange): void {
    history.replaceState(undefined, "", this.with({ ...change, offset: "" }));
    this.onChange();
  }
}
