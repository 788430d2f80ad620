/** Copies an element's text, and gives the words that tell how it went. */
export async function copy(source: Element): Promise<string> {
  try {
    await navigator.clipboard.writeText(source.textContent);
    return "Copied";
  } catch {
    // There is no clipboard over plain HTTP, except on loopback.
    getSelection()?.selectAllChildren(source);
    return "Selected: press Ctrl+C";
  }
}
