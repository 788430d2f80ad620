/** Without its parameters, in lower case. */
export function essenceOf(contentType: string): string {
  return contentType.split(";", 1)[0]!.trim().toLowerCase();
}

export function isJsonType(essence: string): boolean {
  return /[/+]json$/.test(essence);
}

export function isTextType(essence: string): boolean {
  return /^text\/|[/+-](?:json|ndjson|jsonl|xml|yaml|javascript|graphql|sql)$/.test(essence);
}

/** Whether it names one type, and is fit for a header. */
export function isConcreteType(contentType: string): boolean {
  return /^[\w.+-]+\/[\w.+-]+(?: *;[ -~]*)?$/.test(contentType) && contentType.length <= 200;
}
