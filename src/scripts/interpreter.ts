import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";
import { SCRIPT_LIMITS as LIMITS } from "./limits.js";
import type { ScriptCall, FromThread, ScriptEnd, ToThread } from "./messages.js";
import { PRELUDE } from "./prelude.js";

/** Node's types leave WebAssembly to the DOM's. */
declare const WebAssembly: {
  Module: new (bytes: Buffer) => object;
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
};

const WASM_PAGE_BYTES = 64 * 1024;
const INITIAL_PAGES = 256;
const STACK_BYTES = 512 * 1024;
const MAX_ERROR_CHARS = 2000;
const MAX_NAME_CHARS = 1000;
const OUT_OF_MEMORY = `it needed more than ${LIMITS.memoryBytes / 2 ** 20} MiB of memory`;
/** Models often wrap code as they would in a reply. */
const MARKDOWN_FENCE = /^(\s*)```\w*(\r?\n.*)```\s*$/s;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const require = createRequire(import.meta.url);
const { default: variant } = require("@jitl/quickjs-wasmfile-release-sync") as {
  default: QuickJSSyncVariant;
};
const wasmModule = new WebAssembly.Module(
  readFileSync(require.resolve("@jitl/quickjs-wasmfile-release-sync/wasm")),
);

interface InterpreterOptions {
  readonly post: (message: FromThread) => void;
  /** Set by the gateway's thread, and read while the script computes. */
  readonly stopFlag: Int32Array;
}

/** One script's own instance of QuickJS. It is thrown away whole, so nothing in it needs freeing at the end. */
export class Interpreter {
  hasEnded = false;
  readonly #tag = randomUUID();
  readonly #exports: QuickJSHandle;
  readonly #queue: ScriptCall[] = [];
  #calls = 0;
  #running = 0;
  #argumentsChars = 0;
  #log = "";
  #returned: Pick<ScriptEnd, "output" | "wasEarly"> | undefined;

  static async create(options: InterpreterOptions): Promise<Interpreter> {
    // QuickJS's own limit misses most allocations in this build.
    const wasmMemory = new WebAssembly.Memory({
      initial: INITIAL_PAGES,
      maximum: LIMITS.memoryBytes / WASM_PAGE_BYTES,
    });
    const memory = { isFull: false };
    const grow = wasmMemory.grow.bind(wasmMemory);
    wasmMemory.grow = (pages) => {
      memory.isFull = true;
      const before = grow(pages);
      memory.isFull = false;
      return before;
    };
    const quickJs = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmModule, wasmMemory }));
    return new Interpreter(quickJs.newContext(), memory, options);
  }

  private constructor(
    private readonly vm: QuickJSContext,
    private readonly memory: { readonly isFull: boolean },
    private readonly options: InterpreterOptions,
  ) {
    vm.runtime.setMaxStackSize(STACK_BYTES);
    const functions: ((...texts: string[]) => string | number | void)[] = [
      (name, args, stack) => this.#call(name, args, stack),
      (output) => this.#finish(output),
      (message, stack) => this.#fail(message, stack),
      (line) => void (this.#log = `${this.#log}${this.#untag(line)}\n`.slice(-LIMITS.logChars)),
      (json) => this.#tagIntegers(json),
    ];
    const handles = functions.map((each) =>
      vm.newFunction("", (...given) => this.#handleOf(each(...given.map((text) => vm.getString(text))))),
    );
    const prelude = vm.unwrapResult(vm.evalCode(PRELUDE, "prelude"));
    this.#exports = vm.unwrapResult(
      vm.callFunction(prelude, vm.undefined, ...handles, vm.newString(this.#tag)),
    );
  }

  receive(message: ToThread): void {
    try {
      if (message.kind === "stop") return this.#fail("it was stopped");
      if (message.kind === "run") this.#start(message.code.replace(MARKDOWN_FENCE, "$1$2"));
      else this.#settle(message);
      if (!this.hasEnded) this.#check(this.vm.runtime.executePendingJobs());
      while (!this.hasEnded && this.#queue.length > 0 && this.#running < LIMITS.callsAtOnce) {
        this.#running++;
        this.options.post(this.#queue.shift()!);
      }
      if (this.#running > 0) return;
      if (!this.#returned) this.#fail("it waits for a promise that nothing will settle");
      else this.#end(this.#returned);
    } catch (error) {
      // The instance itself gave way, as when a built-in recurses past the thread's stack.
      this.#fail(String(error));
    }
  }

  #start(code: string): void {
    this.vm.runtime.setInterruptHandler(() => this.hasEnded || Atomics.load(this.options.stopFlag, 0) !== 0);
    // On the first line, so that lines keep their numbers.
    const script = this.vm.evalCode(`(async function () {${code}\n})`, "script", { type: "global" });
    if (script.error) this.#check(script);
    else this.#invoke("start", [script.value]);
  }

  #settle(message: Extract<ToThread, { id: number }>): void {
    this.#running--;
    const values =
      message.kind === "result"
        ? [message.id, new TextDecoder().decode(message.json)]
        : [message.id, undefined, message.message];
    this.#invoke(
      "settle",
      values.map((value) => this.#handleOf(value)),
    );
  }

  #invoke(name: string, args: QuickJSHandle[]): void {
    if (!this.hasEnded) this.#check(this.vm.callMethod(this.#exports, name, args));
    for (const arg of args) arg.dispose();
  }

  #check({ error }: { error?: QuickJSHandle | undefined }): void {
    if (!error) return;
    const thrown = this.vm.dump(error) as Partial<Error> | null;
    this.#fail(`${thrown?.name}: ${thrown?.message}`, thrown?.stack);
  }

  #handleOf(value: string | number | void): QuickJSHandle {
    if (typeof value !== "string") return value === undefined ? this.vm.undefined : this.vm.newNumber(value);
    const handle = this.vm.newString(value);
    // The library does not check that it got the memory to copy into.
    if (this.memory.isFull) this.#fail(OUT_OF_MEMORY);
    return handle;
  }

  #call(name: string, args: string, stack: string): number {
    if (++this.#calls > LIMITS.calls) this.#fail(`it made more than ${LIMITS.calls} calls`, stack);
    else if (args.length > LIMITS.valueChars)
      this.#fail(`a call's arguments had more than ${LIMITS.valueChars} characters`, stack);
    else if ((this.#argumentsChars += args.length) > LIMITS.allArgumentsChars)
      this.#fail(`its calls' arguments had more than ${LIMITS.allArgumentsChars} characters in all`, stack);
    else if (this.memory.isFull) this.#fail(OUT_OF_MEMORY, stack);
    else {
      const request = { name: name.slice(0, MAX_NAME_CHARS), args: this.#untag(args), line: lineIn(stack) };
      this.#queue.push({ kind: "call", id: this.#calls, ...request });
    }
    return this.#calls;
  }

  /** The script ends once the calls that it did not wait for have too. */
  #finish(output: string): void {
    if (this.memory.isFull) return this.#fail(OUT_OF_MEMORY);
    if (output.length > LIMITS.valueChars)
      return this.#fail(`it returned more than ${LIMITS.valueChars} characters`);
    const json = this.#untag(output);
    this.#returned = {
      output: json.startsWith('"') ? (JSON.parse(json) as string) : json,
      wasEarly: this.#running + this.#queue.length > 0,
    };
  }

  #fail(message: string, stack = ""): void {
    const error = this.memory.isFull ? OUT_OF_MEMORY : message.slice(0, MAX_ERROR_CHARS);
    this.#end({ error, line: lineIn(stack) });
  }

  #end(end: Omit<ScriptEnd, "kind">): void {
    if (!this.hasEnded) this.options.post({ kind: "end", log: this.#log, ...end });
    this.hasEnded = true;
  }

  #tagIntegers(json: string): string | undefined {
    if (!/\d{16}/.test(json)) return undefined;
    const tagged = json.replace(STRING_OR_NUMBER, (token) =>
      /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${this.#tag}${token}"` : token,
    );
    return tagged.length === json.length ? undefined : tagged;
  }

  #untag(json: string): string {
    return json.replace(new RegExp(`"${this.#tag}(-?\\d+)"`, "g"), "$1");
  }
}

function lineIn(stack: string): number | undefined {
  return Number(/\bscript:(\d+)/.exec(stack)?.[1]) || undefined;
}
