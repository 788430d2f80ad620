import type { StatusResponse } from "../../../api/contract.js";
import type { PageUrl, QueryChange } from "../core/page-url.js";
import { h, type Child, type Props, type View } from "../core/view.js";
import { valueOf } from "./controls.js";

export type Choice = readonly [value: string, text: string];

export const filterBar = (...filters: Child[]): View =>
  h("div", { class: "filters", role: "search" }, filters);

export function textFilter(address: PageUrl, name: string, label: string, props: Props): View {
  const oninput = (event: Event): void => address.filter({ [name]: valueOf(event) });
  const input = { id: name, type: "search", autocomplete: "off", spellcheck: "false", ...props };
  return h(
    "div",
    { class: "grows" },
    h("label", { for: name }, label),
    h("input", { ...input, value: address.get(name), oninput }),
  );
}

export function choiceFilter(
  address: PageUrl,
  name: string,
  label: string,
  choices: readonly Choice[],
  also: QueryChange = {},
): View {
  const value = address.get(name);
  // A bookmark may name what is no longer on offer, and it still filters.
  const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  const onchange = (event: Event): void => address.filter({ ...also, [name]: valueOf(event) });
  const options = all.map(([each, text]) => h("option", { key: each, value: each }, text));
  return h("div", {}, h("label", { for: name }, label), h("select", { id: name, value, onchange }, options));
}

export function serverFilter(address: PageUrl, { servers }: StatusResponse): View {
  const choices = servers.map(({ name }): Choice => [name, name]);
  return choiceFilter(address, "server", "Server", [["", "All servers"], ...choices]);
}
