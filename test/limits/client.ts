import { KeepAliveHost, type Post } from "../kit/keep-alive-host.js";
import type { Message } from "../kit/messages.js";

export const WORK = "a__work";
const ACCEPT = { action: "accept", content: { sure: true } };

/** What `write` gives for the filler that makes it this long. */
export function padded(length: number, write: (filler: string) => string): string {
  return write("x".repeat(length - write("").length));
}

/** The kit's host, with the calls that rows make. */
export class Client extends KeepAliveHost {
  call(args: object = {}, name = WORK): Promise<Message> {
    return this.request("tools/call", { name, arguments: args });
  }

  /** A call whose body has this many bytes. */
  callOfLength(length: number, params?: object): Post {
    const { headers, body } = this.prepare("tools/call", { name: WORK, arguments: { text: "@" }, ...params });
    return { headers, body: padded(length, (filler) => body.replace("@", filler)) };
  }

  /** Makes a call that asks a question. Gives the way to answer it and finish, or else the call's answer. */
  async beAsked(args: object = {}): Promise<Message | (() => Promise<Message>)> {
    const params = { name: WORK, arguments: args };
    const exchange = await this.send(this.prepare("tools/call", params));
    const first = (await exchange.at(0))!;
    if (first.method)
      return async () => {
        await this.accept(first);
        return exchange.answer();
      };
    const { inputRequests, requestState } = first.result ?? {};
    if (!inputRequests) return first;
    const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, ACCEPT]));
    return () => this.request("tools/call", { ...params, inputResponses, requestState });
  }

  /** Answers a question that came on a stream. */
  async accept({ id }: Message): Promise<void> {
    await (await this.send(this.post({ id, result: ACCEPT }))).all();
  }
}
