import type { Json } from "../json/json.js";
import { whyPartTooLarge } from "../protocol/bounds.js";
import { failure, type Failure } from "../protocol/outcome.js";

/** A copy whose array under `key` has only the items that `keep` passes. It fails if one is too large to be judged. */
export async function onlyItems(
  server: string,
  holder: Json,
  key: string,
  keep: (item: Json) => boolean,
): Promise<Json | Failure> {
  let problem: string | undefined;
  const kept = await holder.get(key)?.filter((item) => !(problem ??= whyPartTooLarge(item)) && keep(item));
  return problem ? failure("too_large", problem, { sent: true, server }) : holder.update(key, () => kept);
}
