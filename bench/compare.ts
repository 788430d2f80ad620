import { join } from "node:path";
import { ROOT } from "../test/kit/paths.js";
import { medians, type Figures } from "./figures.js";
import { startHandover } from "./handover.js";
import type { Options } from "./options.js";
import type { Finding, Result, Run } from "./results.js";
import type { Measurable } from "./rig.js";
import type { Scenario } from "./scenarios.js";
import type { Peers } from "./servers/peers/peers.js";
import { leanRelay, relay } from "./servers/relay.js";
import type { Subject } from "./servers/subject.js";
import { keyOf, OTHER_BUILD, type Stage } from "./stage.js";

export const PROFILE_FOLDER = join(ROOT, "build/profiles");

interface Entrant {
  readonly subject: string;
  /** Starts the server and warms it up. */
  start(): Promise<Measurable>;
}

export function profiling({ profile }: Options, name: string): string[] {
  return profile
    ? ["--cpu-prof", `--cpu-prof-dir=${PROFILE_FOLDER}`, `--cpu-prof-name=${name}.cpuprofile`]
    : [];
}

/** Runs scenarios. Many have the same baseline, so each warm relay is kept on a stage that outlasts them. */
export class Comparer {
  readonly #relays = new Map<string, Measurable>();

  constructor(
    private readonly lasting: Stage,
    private readonly peers: Peers,
  ) {}

  async compare(scenario: Scenario, stage: Stage): Promise<Result> {
    const { name, workload, versus, peers = [] } = scenario;
    const { options } = stage.context;
    const flags = profiling(options, name);
    const entrants: Entrant[] = [];
    const enter = (subject: string, start: () => Promise<Measurable>): void =>
      void entrants.push({ subject, start: async () => warm(await start(), options.warmup) });
    const startOn = (on: Stage, nodeFlags: string[]): Promise<Measurable> =>
      workload.redis === "handover"
        ? startHandover(on, workload, nodeFlags)
        : on.startGateway(workload, nodeFlags);
    const { against } = options;
    if (against) enter(OTHER_BUILD, () => startOn(stage.forOtherBuild(against), []));
    else entrants.push({ subject: relay.name, start: () => this.#relayFor(scenario, stage) });
    if (!options.relayOnly) enter("gateway", () => startOn(stage, flags));
    if (!options.relayOnly && !against) {
      if (scenario.hasFloor) enter(leanRelay.name, () => stage.start(leanRelay, scenario.baseline));
      if (versus) enter(`gateway, ${versus.name}`, () => stage.startGateway(versus.workload));
      for (const peer of options.peers ? peers : [])
        enter(peer, () => stage.start(this.#installed(peer), workload));
    }
    const runs = await takeTurns(entrants, options);
    const hasFailed = runs.some(({ subject, problem }) => problem && !peers.some((peer) => peer === subject));
    return {
      name,
      runs,
      findings: findingsOf(scenario, runs),
      ...(hasFailed && { problem: "the relay or the gateway failed" }),
    };
  }

  #installed(name: keyof Peers): Subject {
    const peer = this.peers[name];
    if (!peer?.subject) throw new Error(peer?.note);
    return peer.subject;
  }

  async #relayFor({ baseline, workload, peers }: Scenario, stage: Stage): Promise<Measurable> {
    const { warmup } = stage.context.options;
    // Beside peers that carry the same call, it has the very same upstreams.
    if (peers?.includes("nginx")) return warm(await stage.start(relay, workload), warmup);
    const key = keyOf(baseline);
    const kept = this.#relays.get(key);
    const rig = kept ?? (await this.lasting.start(relay, baseline));
    this.#relays.set(key, rig);
    return warm(rig, kept ? warmup / 5 : warmup);
  }
}

async function warm(rig: Measurable, seconds: number): Promise<Measurable> {
  await rig.measure(seconds);
  return rig;
}

/** Measures the servers in alternate rounds, so that a change in the machine's pace hits all. One that fails drops out. */
async function takeTurns(entrants: readonly Entrant[], { rounds, seconds }: Options): Promise<Run[]> {
  const lanes: { subject: string; rig?: Measurable; rounds: Figures[]; problem?: string }[] = [];
  for (const entrant of entrants) {
    const started = await entrant.start().then(
      (rig) => ({ rig }),
      (error: Error) => ({ problem: error.message }),
    );
    lanes.push({ subject: entrant.subject, rounds: [], ...started });
  }
  for (let round = 0; round < rounds; round++) {
    for (const lane of lanes) {
      if (lane.problem !== undefined) continue;
      await lane.rig?.measure(seconds).then(
        (figures) => lane.rounds.push(figures),
        (error: Error) => (lane.problem = error.message),
      );
    }
  }
  return lanes.map(({ subject, rounds, problem }) =>
    problem === undefined ? { subject, figures: medians(rounds) } : { subject, problem },
  );
}

function findingsOf({ target, versus, peers = [], lead }: Scenario, runs: readonly Run[]): Finding[] {
  const figuresOf = (name: string): Figures | undefined =>
    runs.find(({ subject }) => subject === name)?.figures;
  const own = figuresOf("gateway");
  if (!own) return [];
  const against = (subject: string, atMost: number | undefined): Finding[] => {
    const other = figuresOf(subject);
    if (!other) return [];
    const value = own.cpuMicrosecondsPerRequest / other.cpuMicrosecondsPerRequest;
    return [{ what: `CPU against ${subject}`, value, unit: "x", atMost }];
  };
  const findings = [
    ...against(relay.name, target),
    ...(versus ? against(`gateway, ${versus.name}`, versus.target) : []),
    ...against(leanRelay.name, undefined),
    ...against("nginx", undefined),
    ...against(OTHER_BUILD, undefined),
  ];
  // A lead over only some of the peers would flatter, so it needs the figures of all.
  const rivals = peers.filter((peer) => peer !== "nginx").map(figuresOf);
  if (rivals.length === 0 || !rivals.every((rival) => rival !== undefined)) return findings;
  const cheapest = Math.min(...rivals.map((rival) => rival.cpuMicrosecondsPerRequest));
  const fastest = Math.max(...rivals.map((rival) => rival.requestsPerSecond));
  return [
    ...findings,
    {
      what: "the cheapest MCP peer's CPU against the gateway's",
      value: cheapest / own.cpuMicrosecondsPerRequest,
      unit: "x",
    },
    {
      what: "req/s against the fastest MCP peer",
      value: own.requestsPerSecond / fastest,
      unit: "x",
      atLeast: lead,
    },
  ];
}
