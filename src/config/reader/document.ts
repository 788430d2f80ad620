import { findNodeAtOffset, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { readText, whyUnreadable } from "./files.js";
import { ConfigError } from "./issue.js";
import { Report } from "./report.js";

/** A config file that is well-formed JSON with comments. */
export interface Document {
  readonly text: string;
  readonly root: Node;
  readonly report: Report;
}

/** One `"name": value` of an object. */
export interface Property {
  readonly name: string;
  readonly key: Node;
  readonly value: Node;
}

type SyntaxCode = ReturnType<typeof printParseErrorCode>;
type SyntaxAdvice = readonly [problem: string, fix: string];

const BAD_ESCAPE: SyntaxAdvice = [
  "a backslash starts no valid escape",
  "double each backslash, or use / in paths",
];
/** "C:\temp\new" is good JSON, and holds a tab and a line break. */
const ESCAPED_PATH = /"[A-Za-z]:\\[bfnrt]/g;
const ESCAPE_IN_PATH: SyntaxAdvice = [
  "this path's backslash is read as an escape, such as a tab",
  BAD_ESCAPE[1],
];
const BAD_NUMBER: SyntaxAdvice = [
  "this is not a JSON number",
  "write plain digits, or put text in double quotes",
];
const BAD_JSON: SyntaxAdvice = [
  "this is not JSON",
  'put keys and text in straight double quotes ("), write true and false in lower case, and start comments with //',
];
const SYNTAX_ADVICE: Readonly<Partial<Record<SyntaxCode, SyntaxAdvice>>> = {
  InvalidEscapeCharacter: BAD_ESCAPE,
  InvalidUnicode: BAD_ESCAPE,
  InvalidNumberFormat: BAD_NUMBER,
  UnexpectedEndOfNumber: BAD_NUMBER,
  PropertyNameExpected: ["a key is missing", "write a key in double quotes, or remove the extra comma"],
  ValueExpected: ["a value is missing", "write a value, or remove the extra comma"],
  ColonExpected: ["a colon is missing", "put a colon between the key and its value"],
  CommaExpected: ["a comma is missing before this", "add a comma after the previous value"],
  CloseBraceExpected: ["an object is not closed", "add the missing }"],
  CloseBracketExpected: ["a list is not closed", "add the missing ]"],
  EndOfFileExpected: ["there is text after the end of the config", "put everything inside one pair of { }"],
  UnexpectedEndOfComment: ["a comment is not closed", "end it with */"],
  UnexpectedEndOfString: ["a string is not closed", 'end it with " on the same line'],
  InvalidCharacter: ["a string holds a control character", "write a tab as \\t and a line break as \\n"],
};

/** Throws on broken syntax: the parser's guess at the rest would only give misleading errors. */
export function readDocument(file: string, text: string = readConfigText(file)): Document {
  const report = new Report(file, text);
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });

  let lastLine = 0;
  for (const error of errors) {
    // Further errors on a line are echoes of its first.
    if (report.lineOf(error) === lastLine) continue;
    lastLine = report.lineOf(error);
    report.error(error, ...(SYNTAX_ADVICE[printParseErrorCode(error.error)] ?? BAD_JSON));
  }
  if (errors.length > 0) throw new ConfigError(report.errors);

  if (root === undefined) {
    report.error({ offset: 0 }, "the config file is empty", 'start from { "mcpServers": {} }');
    throw new ConfigError(report.errors);
  }
  for (const { index } of text.matchAll(ESCAPED_PATH)) {
    const node = findNodeAtOffset(root, index);
    if (node?.offset === index) report.warn(node, ...ESCAPE_IN_PATH);
  }
  return { text, root, report };
}

/** In the file's order and with repeats, both of which a JavaScript object would lose. */
export function propertiesOf(node: Node | undefined): Property[] {
  if (node?.type !== "object") return [];
  return (node.children ?? []).flatMap(({ children: [key, value] = [] }) =>
    key && value ? [{ name: key.value as string, key, value }] : [],
  );
}

function readConfigText(file: string): string {
  try {
    return readText(file);
  } catch (error) {
    const problem = `the config file ${whyUnreadable(error)}`;
    const fix =
      (error as NodeJS.ErrnoException).code === "ENOENT"
        ? "correct the path, or write a first config with `mcp-manifold init`"
        : "give the path of a readable file, saved as UTF-8";
    throw new ConfigError([{ file, line: 1, column: 1, problem, fix }]);
  }
}
