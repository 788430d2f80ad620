import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { FIRST_WITH_AUDIO, FIRST_WITH_RICH_QUESTIONS } from "../../protocol/mcp.js";
import { isWellFormedError } from "../json-rpc-connection.js";

const MAX_JOINED_BLOCKS = 10_000;

/** A host's answer, as a server of that revision can take it. */
export function fitAnswer(version: string, method: string, answer: rpc.Answer): rpc.Answer {
  const { result, error } = answer;
  if (error)
    return isWellFormedError(error) ? answer : rpc.refusal(rpc.INTERNAL_ERROR, "The host gave no answer");
  const content = method === "sampling/createMessage" ? result.get("content") : undefined;
  if (!content || version >= FIRST_WITH_RICH_QUESTIONS) return answer;
  const block = content.isArray ? asOneBlock(content.items(MAX_JOINED_BLOCKS + 1)) : content;
  if (!block || (version < FIRST_WITH_AUDIO && block.get("type")?.string === "audio"))
    return rpc.refusal(rpc.INTERNAL_ERROR, `The host's answer has content that ${version} cannot carry`);
  return { result: result.with({ content: block }) };
}

function asOneBlock(blocks: readonly Json[]): Json | undefined {
  if (blocks.length === 1) return blocks[0];
  if (blocks.length > MAX_JOINED_BLOCKS) return undefined;
  const texts = blocks.map((block) => block.get("text")?.string);
  return texts.includes(undefined) ? undefined : Json.of({ type: "text", text: texts.join("\n\n") });
}
