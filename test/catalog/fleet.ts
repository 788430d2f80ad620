import { expect } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import {
  connect,
  ERAS,
  heard,
  type Era,
  type Exchange,
  type HostOptions,
  type RawHost,
} from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS, type Upstream } from "../kit/upstream.js";

/** Every host era with every kind of upstream. */
export const PAIRS = ERAS.flatMap((hostEra) => UPSTREAMS.map((kind) => ({ hostEra, ...kind })));
export const APP = { _meta: { ui: { resourceUri: "ui://app/view" } } };

export const modern = () => startUpstream("modern");
export const resource = (uri: string) => ({ uri, name: uri });

interface Options {
  /** Added to a server's entry, by its name. */
  servers?: Record<string, object>;
  settings?: object;
  auth?: boolean;
  awaitDiscovery?: boolean;
}

/** A gateway on a fake clock. With `auth`, `as(name)` connects that caller. */
export async function serve(
  upstreams: Record<string, Upstream>,
  { servers, settings, auth, awaitDiscovery }: Options = {},
) {
  const clock = new FakeClock();
  const entries = Object.entries(upstreams).map(([name, { config }]) => [
    name,
    { ...config, ...servers?.[name] },
  ]);
  const config = { mcpServers: Object.fromEntries(entries), auth: auth ? AUTH : undefined, ...settings };
  const { url, logs } = await runGateway(config, { clock, awaitDiscovery });
  const at = (path: string, era: Era = "modern", options?: HostOptions) => connect(url + path, era, options);
  const as = (name: string, era?: Era) => at("", era, { key: `${name}-key` });
  return { clock, logs, at, as, host: await at("") };
}

/** Makes the upstream hold back its answers to a method. Each says what was true when it was asked. */
export function hold(upstream: Upstream, method: string) {
  const waiting: (() => void)[] = [];
  upstream.handlers[method] = (context) => {
    const answer = upstream.answer(context);
    return new Promise((resolve) => waiting.push(() => resolve(answer)));
  };
  return {
    reached: (count = 1) => until(() => expect(waiting).toHaveLength(count)),
    release() {
      delete upstream.handlers[method];
      for (const answer of waiting) answer();
    },
  };
}

export function told(stream: Exchange, feature: string, count = 1): Promise<void> {
  return until(() => expect(heard(stream, `${feature}/list_changed`)).toHaveLength(count));
}

/** Starts a request, and makes a round trip behind it so that it has reached the gateway. */
export async function begin(host: RawHost, method: string, params?: object) {
  const exchange = host.start(method, params);
  await host.request("no/such-method");
  return { response: exchange.ended.then(({ messages }) => messages.at(-1)) };
}
