// The entry of the pages that the server draws, such as /me.
import { copy } from "./components/clipboard.js";
import { confirmed } from "./components/confirm.js";
import { dateAndTime } from "./components/format.js";
import { visible } from "./components/visible.js";
import { showPendingCount } from "./core/pending-count.js";
import { listenForShortcuts } from "./core/shortcuts.js";

const SHOWN_MS = 2000;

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

async function ask(button: HTMLButtonElement, question: string): Promise<void> {
  if (await confirmed(visible(question), "This cannot be undone.", button.textContent.trim()))
    button.form!.requestSubmit();
}

for (const button of document.querySelectorAll<HTMLButtonElement>("main form button"))
  button.addEventListener("click", (event) => {
    const { question } = button.dataset;
    // The second half of a double click would send the form again, or one of the page that has come since.
    if (event.detail > 1 || question) event.preventDefault();
    if (event.detail < 2 && question) void ask(button, question);
  });

for (const time of document.querySelectorAll("time"))
  time.textContent = dateAndTime(Date.parse(time.dateTime));

// A page that answers a form takes the address of its section, so that reloading does not send the form again.
const section = document.querySelector<HTMLAnchorElement>("header [aria-current=page]");
if (section) history.replaceState(undefined, "", section.pathname + location.search + location.hash);

showPendingCount();
listenForShortcuts();
