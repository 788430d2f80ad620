/** `/` goes to the search field, and Esc closes the details of a row. */
export function listenForShortcuts(): void {
  document.addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey) return;
    if ((event.target as Element).matches("input, textarea, select")) return;
    if (event.key === "Escape" && !document.querySelector(".pane [aria-busy=true]"))
      document.getElementById("close-pane")?.click();
    if (event.key !== "/") return;
    event.preventDefault();
    document.querySelector<HTMLElement>("[type=search]")?.focus();
  });
}
