import { openSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { echo, VERSIONS, type Era } from "../../protocol.js";
import { rpc, type Answer, type Message } from "../messages.js";
import { freeze, obeyFaults } from "./fault.js";

const TOOLS = ["echo", "ask"].map((name) => ({ name, inputSchema: { type: "object" } }));
const CACHE_HINTS = { ttlMs: 3_600_000, cacheScope: "public" };
const FORM = { type: "object", properties: { word: { type: "string" } } };
/** Of each of three kinds, per call and poll. */
const FLOOD_NOTICES = 10;
const FREEZE_MS = 60_000;

export interface Settings {
  readonly name: string;
  readonly era: Era;
  /** Where each call's query is written before it runs. */
  readonly journal?: string | undefined;
  readonly faultFile?: string | undefined;
  /** Absent on stdio. */
  readonly port?: number | undefined;
}

/** The way back for one request. */
export interface Line {
  /** Which version of the gateway's config the request came under. */
  readonly revision: string | undefined;
  send(text: string): void;
  finish(text: string): void;
}

/** An MCP server of either era with two tools, whatever the transport. */
export class Server {
  readonly #journal: number | undefined;
  readonly #running = new Map<Message, Line>();
  readonly #questions = new Map<unknown, (answer: Answer) => void>();

  constructor(private readonly settings: Settings) {
    this.#journal = settings.journal ? openSync(settings.journal, "a") : undefined;
    if (settings.faultFile) obeyFaults(settings.faultFile, () => this.#flood());
  }

  /** Takes a notification or a response. */
  hear({ id, result }: Message): void {
    this.#questions.get(id)?.(result as unknown as Answer);
    this.#questions.delete(id);
  }

  async serve(request: Message, line: Line): Promise<void> {
    const { id, method, params } = request;
    if (params?.arguments?.mischief === "freeze") freeze(FREEZE_MS);
    if (params?.arguments?.mischief) return;
    const result = method === "tools/call" ? await this.#call(request, line) : this.#describe(method);
    const resultType = this.settings.era === "modern" ? "complete" : undefined;
    line.finish(
      rpc(
        result
          ? { id, result: { resultType, ...result } }
          : { id, error: { code: -32601, message: "Method not found" } },
      ),
    );
  }

  #describe(method: string | undefined): object | undefined {
    const { name, era } = this.settings;
    const capabilities = { tools: {} };
    switch (`${era} ${method}`) {
      case "modern server/discover":
        return { supportedVersions: [VERSIONS.modern], capabilities, ...CACHE_HINTS };
      case "modern tools/list":
        return { tools: TOOLS, ...CACHE_HINTS };
      case "legacy initialize":
        return { protocolVersion: VERSIONS.legacy, capabilities, serverInfo: { name, version: "1.0.0" } };
      case "legacy tools/list":
        return { tools: TOOLS };
      case "legacy ping":
        return {};
      default:
        return undefined;
    }
  }

  async #call(request: Message, line: Line): Promise<object> {
    const { name: tool, arguments: args, inputResponses } = request.params!;
    const { query, workMs } = args!;
    const question = {
      method: "elicitation/create",
      params: { mode: "form", message: query, requestedSchema: FORM },
    };
    if (tool === "ask" && this.settings.era === "modern" && !inputResponses)
      return { resultType: "input_required", inputRequests: { word: question } };

    if (this.#journal !== undefined) writeSync(this.#journal, `${query}\n`);
    if (workMs) {
      this.#running.set(request, line);
      await delay(workMs);
      this.#running.delete(request);
    }
    const answer =
      tool === "ask" ? (inputResponses?.word ?? (await this.#ask(query, question, line))) : undefined;
    const text = echo(this.settings.name, tool, answer ? answer.content?.word : query);
    return { content: [{ type: "text", text }], structuredContent: { revision: line.revision } };
  }

  #ask(id: string, question: object, line: Line): Promise<Answer> {
    line.send(rpc({ id, ...question }));
    return new Promise((resolve) => this.#questions.set(id, resolve));
  }

  /** Progress and logs name their call, so a host can tell if it is sent another's. */
  #flood(): void {
    for (const [{ params }, line] of this.#running) {
      const { query } = params!.arguments!;
      const progressToken = params!._meta?.progressToken;
      for (let count = 0; count < FLOOD_NOTICES; count++) {
        const progress = { progressToken, progress: performance.now(), message: query };
        line.send(rpc({ method: "notifications/progress", params: progress }));
        line.send(rpc({ method: "notifications/message", params: { level: "error", data: query } }));
        line.send(rpc({ method: "notifications/tools/list_changed" }));
      }
      line.send(rpc({ id: "never-asked", result: {} }));
      if (this.settings.port !== undefined) continue;
      line.send("not JSON");
      process.stderr.write("noise\n".repeat(FLOOD_NOTICES));
    }
  }
}
