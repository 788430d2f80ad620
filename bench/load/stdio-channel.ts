import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import type { Parts } from "../data/payload.js";
import type { Message } from "../protocol.js";
import type { Channel } from "./connection.js";
import { GRACE_MS } from "./generate.js";
import type { HttpResponse } from "./response-reader.js";

/** A server's stdin and stdout, on which any number of requests can be in flight. */
export class StdioChannel implements Channel {
  readonly #input: Writable;
  readonly #waiting = new Map<
    Message["id"],
    { resolve(response: HttpResponse): void; reject(error: Error): void }
  >();
  readonly #silence = setTimeout(() => this.#fail(new Error("no reply came in time")), GRACE_MS).unref();

  constructor(input: Writable, output: Readable) {
    this.#input = input.on("error", (error) => this.#fail(error));
    createInterface({ input: output })
      .on("line", (line) => {
        const { id }: Message = JSON.parse(line);
        this.#waiting.get(id)?.resolve({ status: 200, head: "", body: Buffer.from(line) });
        this.#waiting.delete(id);
      })
      .on("close", () => this.#fail(new Error("the server closed its output")));
  }

  exchange([, ...body]: Parts, id: number): Promise<HttpResponse> {
    this.#silence.refresh();
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.#input.write(`${body.join("")}\n`);
    });
  }

  #fail(error: Error): void {
    for (const waiter of this.#waiting.values()) waiter.reject(error);
  }
}
