import { Region } from "../core/region.js";
import { h, type Child } from "../core/view.js";

/** Asks in a modal dialog. Neither a held Enter nor the second half of a double click agrees. */
export function confirmed(question: Child, detail: Child, verb: string): Promise<boolean> {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.className = "card";
  dialog.setAttribute("aria-labelledby", "question");
  new Region(dialog).show(
    h("h2", { id: "question" }, question),
    h("div", {}, detail),
    h(
      "div",
      { class: "actions" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h(
        "button",
        { class: "primary", onclick: ({ detail }: MouseEvent) => detail < 2 && dialog.close("yes") },
        verb,
      ),
    ),
  );
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
