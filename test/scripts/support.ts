import { PAIRINGS, stage } from "../eras/support.js";
import type { Era, RawHost } from "../kit/raw-host.js";
import { text, type Handler } from "../kit/scripted-server.js";

export const views = { lean: { search: true, scripts: true } };
export const run = (host: RawHost, code: string) => host.call("run_script", { code });

export async function scripting(
  config: object = {},
  more: Record<string, Handler> = {},
  pairing = PAIRINGS[0]!,
) {
  const written: number[] = [];
  const waiting: (() => void)[] = [];
  const tools: Record<string, Handler> = {
    same: ({ params }) => text(params.arguments),
    write: ({ params }) => (written.push(params.arguments.n), text("written")),
    fail: () => ({ ...text("no such row"), isError: true }),
    wait: () => new Promise((resolve) => waiting.push(() => resolve(text("done")))),
    ...more,
  };
  const staged = await stage({ ...pairing, tools, config: { views, ...config } });
  const as = (name: string, era: Era = pairing.host) => staged.join(era, undefined, name, "/lean");
  return { ...staged, written, waiting, as, host: await as("alice") };
}
