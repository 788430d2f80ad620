const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE] = [0x22, 0x5c, 0x7b, 0x7d];

/** Where the JSON object that ends a line would start. It is found from the end, as junk can hold any character. */
export function startOfTrailingObject(line: Buffer): number | undefined {
  let depth = 0;
  let isInString = false;
  for (let at = line.length - 1; at >= 0; at--) {
    const byte = line[at]!;
    if (depth === 0 && byte > 0x20 && byte !== CLOSE_BRACE) return undefined;
    // A quote that opens a string follows no backslash, and one inside a string always does.
    if (byte === QUOTE) isInString = !isInString || line[at - 1] === BACKSLASH;
    else if (!isInString && byte === CLOSE_BRACE) depth++;
    else if (!isInString && byte === OPEN_BRACE && --depth === 0) return at;
  }
  return undefined;
}
