import { displayName } from "../../protocol/caller.js";
import type { ApprovalRequest } from "./request.js";
import { shownText } from "./shown-text.js";

const TITLE = "A call waits for approval";
const ACTION = "Review it";
const MAX_NAME_LENGTH = 200;

/** It leaves out the arguments, since a channel has more readers than a guard has approvers. */
export function announcementText(
  { caller, server, name }: ApprovalRequest,
  redact: (text: string) => string,
): string {
  const shown = (text: string): string =>
    shownText(redact(text).slice(0, MAX_NAME_LENGTH)).slice(0, MAX_NAME_LENGTH);
  return `${shown(displayName(caller))} asks to use ${shown(`${server}/${name}`)}`;
}

/** For an incoming webhook. Only the link is markup. */
function forSlack(text: string, link: string): object {
  const escape = (raw: string): string =>
    raw.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return {
    text: TITLE,
    blocks: [
      { type: "section", text: { type: "plain_text", text: escape(text), emoji: false } },
      { type: "section", text: { type: "mrkdwn", text: `<${escape(link)}|${ACTION}>` } },
    ],
  };
}

/** For a Workflows webhook. A `TextRun` takes no Markdown, but would still run `{{DATE(…)}}`. */
function forTeams(text: string, link: string): object {
  const content = {
    type: "AdaptiveCard",
    version: "1.2",
    body: [
      { type: "TextBlock", text: TITLE, weight: "Bolder" },
      { type: "RichTextBlock", inlines: [{ type: "TextRun", text: text.replace(/\{(?=\{)/g, "{ ") }] },
    ],
    actions: [{ type: "Action.OpenUrl", title: ACTION, url: link }],
  };
  return {
    type: "message",
    attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content }],
  };
}

export const ANNOUNCEMENT_FORMATS = { slack: forSlack, teams: forTeams };
