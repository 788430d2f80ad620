// A stdio upstream: node stdio.js NAME ERA [TOOLS [RESULT_FILE]]
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import type { Era } from "../../test/kit/messages.js";
import { toolsOf } from "../data/catalog.js";
import { payloadOf, serialise } from "../data/payload.js";
import type { Message } from "../protocol.js";
import { answer } from "./answer.js";

const [name, upstream, tools, resultFile] = process.argv.slice(2) as [string, Era, string?, string?];
const result = resultFile ? payloadOf(JSON.parse(readFileSync(resultFile, "utf8"))) : undefined;
const behaviour = { upstream, result, toolList: toolsOf({ tools: tools ? Number(tools) : undefined }) };

createInterface({ input: process.stdin }).on("line", (line) => {
  const message: Message = JSON.parse(line);
  if (message.id === undefined) return;
  process.stdout.cork();
  for (const part of [...serialise(answer(name, behaviour, message), result), "\n"])
    process.stdout.write(part);
  process.stdout.uncork();
});
