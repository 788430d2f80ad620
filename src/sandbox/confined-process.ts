import { spawn, type ChildProcess } from "node:child_process";
import { closeSync } from "node:fs";
import type { Duplex } from "node:stream";
import { builtFile } from "../util/package.js";
import { getSystemErrorName } from "node:util";
import type { Log } from "../telemetry/log.js";
import { Broker } from "./broker.js";
import type { BrokeredFiles } from "./brokered-files.js";
import { EgressProxy } from "./egress-proxy.js";
import type { Launch, LaunchFailure, Plan } from "./plan.js";
import { handledRights } from "./rules.js";
import { seccompFilter } from "./seccomp.js";
import { ABI, WAYS_OUT } from "./support.js";

const LAUNCHER = builtFile("sandbox/launcher.cjs");

export interface ConfineOptions {
  readonly brokered: BrokeredFiles;
  readonly network: readonly string[] | undefined;
  readonly abi: number;
  readonly tag: number;
  readonly log: Log;
}

/** Starts the launcher, which becomes the program. If it cannot, the child emits "error" as after a failed spawn. */
export function spawnConfined(launch: Launch, options: ConfineOptions): ChildProcess {
  const { brokered, network, abi, tag, log } = options;
  const broker = new Broker({ ...brokered, abi, tag });
  let child: ChildProcess;
  try {
    // NODE_OPTIONS or LD_PRELOAD would run before the confinement, so the launcher has no environment.
    child = spawn(process.execPath, [LAUNCHER], {
      cwd: launch.cwd,
      env: {},
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe", broker.launcherFd],
    });
  } finally {
    closeSync(broker.launcherFd);
  }
  if (child.pid === undefined) return child;

  const channel = (child.stdio[3] as Duplex).on("error", () => {});
  channel.once("data", (bytes: Buffer) => child.emit("error", errorOf(bytes)));
  const send = (proxyPort?: number): void => {
    const handled = handledRights(abi);
    const seccomp = seccompFilter({
      network: network?.length ? "proxy" : network ? "none" : "open",
      files: brokered.files.length > 0 ? "all" : brokered.folders.size > 0 ? "listing" : "none",
      abi,
      pid: child.pid!,
    });
    const plan: Plan = {
      command: launch.command,
      args: launch.args,
      env: { ...launch.env, ...(proxyPort && EgressProxy.variables(proxyPort)) },
      handled,
      rules: [...brokered.rights].map(([path, access]) => [path, access & handled]),
      deniesTcp: network !== undefined && abi >= ABI.tcp,
      isScoped: abi >= ABI.signals,
      seccomp,
      tag,
      gatewayPid: process.pid,
    };
    broker.proxyPort = proxyPort;
    channel.end(JSON.stringify(plan));
  };
  if (!network?.length) {
    send();
    return child;
  }
  const proxy = new EgressProxy(network, log);
  proxy.port.then(send).catch((error: unknown) => child.emit("error", error));
  child.on("exit", () => proxy.close());
  return child;
}

function errorOf(bytes: Buffer): NodeJS.ErrnoException {
  const { step, errno } = JSON.parse(bytes.toString()) as LaunchFailure;
  const code = errno && getSystemErrorName(-errno);
  if (step === "exec") return Object.assign(new Error(step), { code: code || undefined });
  return new Error(`it cannot be confined, as ${step}${code ? ` failed with ${code}` : ""}: ${WAYS_OUT}`);
}
