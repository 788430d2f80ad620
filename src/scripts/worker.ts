// A thread that runs one script at a time.
import { on } from "node:events";
import { realpathSync } from "node:fs";
import { getPriority, setPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import type { FromThread, ToThread } from "./messages.js";

/** Calls come first when the cores are busy. */
const NICENESS = 15;

const post = (message: FromThread): void => parentPort!.postMessage(message);
const options = { post, stopFlag: workerData as Int32Array };
const messages = on(parentPort!, "message") as AsyncIterable<[ToThread]>;

// Only on Linux does a thread have a priority, and a count of CPU time, of its own.
const isLinux = process.platform === "linux";
if (isLinux) setPriority(Math.max(NICENESS, getPriority()));
const { Interpreter } = await import("./interpreter.js");
let interpreter = await Interpreter.create(options);
post({ kind: "ready", statFile: isLinux ? realpathSync("/proc/thread-self/stat") : undefined });

let isRunning = false;
for await (const [message] of messages) {
  isRunning ||= message.kind === "run";
  // What was on its way to a script that has ended is dropped.
  if (isRunning) interpreter.receive(message);
  if (!interpreter.hasEnded) continue;
  isRunning = false;
  interpreter = await Interpreter.create(options);
}
