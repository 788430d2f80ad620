import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { refuse, whyNotLocal } from "../downstream/http/request-guard.js";
import type { GenerationServices } from "./config-generation.js";

/**
 * Serves the page on which the user of a host on stdio confirms a call. It listens from the first time that a link
 * is needed, on loopback, and serves nothing else. Only the id in a link shows a call.
 */
export class StdioPage {
  #server: Promise<http.Server> | undefined;

  constructor(private readonly services: GenerationServices) {}

  /** Gives its origin. */
  async open(): Promise<string> {
    this.#server ??= this.#listen().catch((error: unknown) => {
      this.#server = undefined;
      throw error;
    });
    return originOf(await this.#server);
  }

  async close(): Promise<void> {
    (await this.#server?.catch(() => undefined))?.close().closeAllConnections();
  }

  async #listen(): Promise<http.Server> {
    const { confirmationApp } = await import("../admin/approvals/confirmation-app.js");
    const app = confirmationApp({ ...this.services, baseUrl: () => originOf(server) });
    const server: http.Server = http.createServer((request, response) => {
      const problem = whyNotLocal(request);
      if (problem) refuse(response, 403, problem);
      else app(request, response);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return server.on("error", (error) => this.services.log.error("the listener failed", { error }));
  }
}

function originOf(server: http.Server): string {
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
