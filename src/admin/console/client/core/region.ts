import type { Child, Props, View } from "./view.js";

interface Mounted {
  readonly node: Element | Text;
  props: Props;
  children: Map<string, Mounted>;
}

const SVG = "http://www.w3.org/2000/svg";

/** Keeps an element's content equal to a view by changing only what differs, so focus, selection and scroll stay. */
export class Region {
  #mounted = new Map<string, Mounted>();

  constructor(private readonly root: Element) {}

  show(...content: Child[]): void {
    const focused = document.activeElement;
    this.#mounted = reconcile(this.root, this.#mounted, content);
    // An element that moves loses the focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement)
      focused.focus({ preventScroll: true });
  }
}

/** A child with no key is known by its position, which a sibling that comes and goes does not change. */
function flatten(child: Child, position: string, into: Map<string, View | string>): void {
  if (child === false || child === undefined) return;
  if (typeof child !== "object") into.set(position, String(child));
  else if ("tag" in child) {
    const key = `${child.tag} ${String(child.props.key ?? position)}`;
    into.set(into.has(key) ? key + position : key, child);
  } else child.forEach((each, index) => flatten(each, `${position}.${index}`, into));
}

function reconcile(parent: Element, before: Map<string, Mounted>, content: Child): Map<string, Mounted> {
  const wanted = new Map<string, View | string>();
  flatten(content, "", wanted);
  for (const [key, { node }] of before) if (!wanted.has(key)) node.remove();
  const after = new Map<string, Mounted>();
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const mounted = before.get(key) ?? { node: create(parent, view), props: {}, children: new Map() };
    update(mounted, view);
    if (mounted.node === next) next = next.nextSibling;
    else parent.insertBefore(mounted.node, next);
    after.set(key, mounted);
  }
  return after;
}

function create(parent: Element, view: View | string): Element | Text {
  if (typeof view === "string") return new Text();
  const isDrawing = view.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

function update(mounted: Mounted, view: View | string): void {
  if (typeof view === "string") {
    if (mounted.node.nodeValue !== view) mounted.node.nodeValue = view;
    return;
  }
  const element = mounted.node as Element;
  // Children first, as a select can only take the value of an option that it has.
  mounted.children = reconcile(element, mounted.children, view.children);
  for (const name of Object.keys({ ...mounted.props, ...view.props })) {
    const value = view.props[name];
    if (name === "key") continue;
    if (name === "value" || name.startsWith("on")) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (value !== mounted.props[name]) setAttribute(element, name, value);
  }
  mounted.props = view.props;
}

function setAttribute(element: Element, name: string, value: Props[string]): void {
  if (value === undefined || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, String(value));
}
