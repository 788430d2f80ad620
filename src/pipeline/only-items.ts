import type { Json } from "../json/json.js";
import { hasTooManyMembers } from "../protocol/jsonrpc.js";

/** A copy whose array under `key` has only the items that `keep` passes. One too wide to be judged is left out. */
export async function onlyItems(holder: Json, key: string, keep: (item: Json) => boolean): Promise<Json> {
  const kept = await holder.get(key)?.filter((item) => !hasTooManyMembers(item) && keep(item));
  return holder.update(key, () => kept);
}
