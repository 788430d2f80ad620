/**
 * Runs inside QuickJS before a script, and gives it `call` and `console`. A script can tamper with all of it, so
 * no limit is kept here. Only strings and numbers cross. An integer that a double would round crosses as a string
 * that starts with `tag`, and is a BigInt inside. Some servers give a list as a text for each item, of which `data`
 * must not pass off the first as the whole.
 */
export const PRELUDE = `(send, finish, fail, print, tagIntegers, tag) => {
  const pending = new Map();
  const parse = (json) => {
    const tagged = tagIntegers(json);
    if (tagged === undefined) return JSON.parse(json);
    return JSON.parse(tagged, (_, value) =>
      typeof value === "string" && value.startsWith(tag) ? BigInt(value.slice(tag.length)) : value);
  };
  const stringify = (value) => JSON.stringify(value, (_, each) => {
    if (each instanceof Promise) throw new TypeError("a promise was not awaited");
    if (typeof each === "bigint") return tag + each;
    if (each instanceof Error) return String(each);
    return each instanceof Map ? Object.fromEntries(each) : each instanceof Set ? [...each] : each;
  }) ?? "null";
  const isJson = (text) => {
    try {
      JSON.parse(text);
      return true;
    } catch {
      return false;
    }
  };
  const show = (value) => (typeof value === "string" ? value : stringify(value));
  const resultPrototype = {
    get text() {
      return (this.content ?? []).flatMap((block) => block.text ?? block.resource?.text ?? []).join("\\n");
    },
    get data() {
      const [first = "", ...rest] = (this.content ?? []).flatMap((block) => block.text ?? block.resource?.text ?? []);
      if (this.structuredContent == null && rest.some(isJson) && isJson(first))
        throw new TypeError("the result has several JSON texts, so parse the .text of each block in .content");
      try {
        return Object.defineProperty(this, "data", { value: this.structuredContent ?? parse(first) }).data;
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        throw new TypeError("the result is not JSON, so use .text: " + first.slice(0, 200));
      }
    },
  };
  const report = (error) => fail(error instanceof Error ? String(error) : show(error), String(error?.stack));

  globalThis.console = Object.fromEntries(["log", "info", "warn", "error", "debug"].map((level) =>
    [level, (...values) => print(values.map(show).join(" "))]));
  globalThis.call = (name, args = {}) => {
    if (typeof name !== "string" || typeof args !== "object" || args === null || Array.isArray(args))
      throw new TypeError("call takes a tool's name and an object of arguments");
    const error = new Error();
    const id = send(name, stringify(args), error.stack);
    return new Promise((resolve, reject) => pending.set(id, { name, error, resolve, reject }));
  };
  return {
    start(script) {
      script().then((value) => finish(stringify(value === undefined ? "The script returned nothing." : value))).catch(report);
    },
    settle(id, json, failure) {
      const { name, error, resolve, reject } = pending.get(id);
      pending.delete(id);
      const result = json && Object.setPrototypeOf(parse(json), resultPrototype);
      if (result && !result.isError) return resolve(result);
      reject(Object.assign(error, { message: name + " failed: " + (failure ?? result.text), result }));
    },
  };
}`;
