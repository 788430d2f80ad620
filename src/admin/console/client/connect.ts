// The entry of the pages that the server draws, such as /me.
import { showPendingCount } from "./core/pending-count.js";

const SHOWN_MS = 2000;

async function copy(source: HTMLElement): Promise<string> {
  try {
    await navigator.clipboard.writeText(source.textContent);
    return "Copied";
  } catch {
    // There is no clipboard over plain HTTP, except on loopback.
    getSelection()?.selectAllChildren(source);
    return "Selected: press Ctrl+C";
  }
}

async function press(button: HTMLElement): Promise<void> {
  const status = document.getElementById("copied")!;
  status.textContent = button.textContent = await copy(document.getElementById(button.dataset.copies!)!);
  setTimeout(() => {
    button.textContent = "Copy";
    status.textContent = "";
  }, SHOWN_MS);
}

for (const button of document.querySelectorAll<HTMLElement>("[data-copies]"))
  button.addEventListener("click", () => void press(button));

// A page that answers a form takes the address of its section, so that reloading does not send the form again.
const section = document.querySelector<HTMLAnchorElement>("header [aria-current=page]");
if (section) history.replaceState(undefined, "", section.pathname + location.search + location.hash);

showPendingCount();
