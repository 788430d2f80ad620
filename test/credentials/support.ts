import { expect } from "vitest";
import { textOf } from "../kit/messages.js";
import type { RawHost } from "../kit/raw-host.js";
import { text, type Context } from "../kit/scripted-server.js";
import type { Upstream } from "../kit/upstream.js";
// @ts-expect-error It is plain JavaScript, since the conformance run uses it too.
import { Browser } from "./browser.mjs";

const shown = ({ headers, client }: Context): any => client.process?.env ?? headers;

/** Adds a tool, `show`, that gives the headers or the environment that the upstream sees. */
export function showing(upstream: Upstream): Upstream {
  upstream.addTool("show", (context) => text(shown(context)));
  return upstream;
}

export async function seenBy(host: RawHost, server = "up"): Promise<Record<string, string>> {
  const result = await host.call(`${server}__show`);
  expect(result).not.toHaveProperty("isError");
  return JSON.parse(textOf(result));
}

export async function linkFor(host: RawHost, tool = "up__connect_account"): Promise<string> {
  const result = await host.call(tool);
  expect(textOf(result)).toContain("/connect?for=");
  expect(result.isError).toBe(tool.endsWith("connect_account") ? undefined : true);
  return /http:\S+$/.exec(textOf(result))![0];
}

/** Opens a link in a new browser, signs in with the host's key if it has one, and connects. */
export async function follow(link: string, { options: { key } }: RawHost, token = "") {
  const browser = new Browser();
  const first = await browser.open(link);
  const offer = key ? await browser.submit(first, "/sign-in", { key }) : first;
  expect((await browser.submit(offer, "/connect", { token })).text).toContain("Connected to");
  const remove = async () =>
    browser.submit(await browser.open(link.replace(/connect\?.*/, "remove")), "/remove");
  return { remove };
}

export async function connectAccount(host: RawHost, token?: string) {
  return follow(await linkFor(host), host, token);
}
