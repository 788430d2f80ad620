import type { CallResponse } from "../../../api/contract.js";
import { ApiRequestError, explain } from "../core/api.js";
import { h, type Child } from "../core/view.js";
import { badge, textBlock } from "../components/controls.js";
import { count, duration, indented } from "../components/format.js";
import { visible } from "../components/visible.js";
import { membersOf, type Members } from "./schema.js";

const MAX_SHOWN = 100_000;
const MAX_BLOCKS = 100;
const MEDIA_TYPE = /^(image|audio)\/[\w.+-]+$/;

export function responseView({ isError, json, ms, suggestions, heldAt }: CallResponse): Child {
  const { content, message } = membersOf(JSON.parse(json));
  const blocks = Array.isArray(content) ? content.map(membersOf) : [{ text: message }];
  const shown = blocks.slice(0, MAX_BLOCKS).flatMap((block) => blockView(block) ?? []);
  return [
    h(
      "p",
      {},
      isError ? badge("bad", "Error") : badge("good", "OK"),
      h("span", { class: "muted" }, ` in ${duration(ms)}`),
    ),
    heldAt &&
      h(
        "p",
        {},
        h("a", { href: heldAt, target: "_blank" }, "This call waits for a person."),
        " Once it is allowed, run it again.",
      ),
    // Only an unknown name has these, and a denied one is answered as unknown.
    suggestions &&
      h("p", {}, "Access rules apply to admins too, and may deny you this tool. View as yourself to see."),
    shown,
    blocks.length > MAX_BLOCKS &&
      h("p", { class: "muted" }, `Only ${MAX_BLOCKS} of its ${count(blocks.length)} parts are shown.`),
    h(
      "details",
      { open: shown.length === 0 },
      h("summary", {}, "Result as JSON"),
      longText("Result", indented(json)),
      h("button", { type: "button", onclick: () => save(json) }, "Save the result"),
    ),
  ];
}

export function failureView(error: unknown, wasCancelled: boolean): Child {
  if (wasCancelled) return h("p", {}, badge("plain", "Cancelled"), " The call may have run.");
  const isRefused = error instanceof ApiRequestError && error.status < 500;
  return h(
    "p",
    {},
    badge("bad", "Failed"),
    " ",
    visible(explain(error)),
    !isRefused && " The call may have run.",
  );
}

function blockView(block: Members): Child {
  const { text, data, blob = data, mimeType, uri } = { ...block, ...membersOf(block.resource) };
  const address = typeof uri === "string" && h("p", {}, h("code", {}, visible(uri.slice(0, MAX_SHOWN))));
  if (typeof text === "string") return [address, longText("Text", text.replaceAll("\r\n", "\n"))];
  const [mediaType, kind] = (typeof mimeType === "string" && MEDIA_TYPE.exec(mimeType)) || [];
  if (!kind || typeof blob !== "string") return address || undefined;
  const src = `data:${mediaType};base64,${blob}`;
  return [
    address,
    kind === "image"
      ? h("img", { src, alt: "The image that the tool returned" })
      : h("audio", { src, controls: true }),
  ];
}

function longText(label: string, text: string): Child {
  return [
    textBlock(label, visible(text.slice(0, MAX_SHOWN))),
    text.length > MAX_SHOWN &&
      h(
        "p",
        { class: "muted" },
        `This is the start of ${count(text.length)} characters. Save the result for all.`,
      ),
  ];
}

function save(json: string): void {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "result.json" }).click();
  URL.revokeObjectURL(href);
}
