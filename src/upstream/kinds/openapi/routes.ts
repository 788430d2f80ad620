// A set of routes holds keys such as "GET/users/{}?", and each of their beginnings, such as "GET/users".

const ANY = "{}";
const END = "?";

/** Adds a path template, and gives its key. */
export function addRoute(routes: Set<string>, method: string, template: string): string {
  let key = method;
  for (const segment of segmentsOf(template))
    routes.add((key += `/${segment.includes("{") ? ANY : segment}`));
  routes.add((key += END));
  return key;
}

/** The key of the route that a server would choose for a path. It prefers a literal segment to a parameter. */
export function matchRoute(routes: ReadonlySet<string>, method: string, path: string): string | undefined {
  const segments = segmentsOf(path);
  const find = (key: string, index: number): string | undefined => {
    if (index > 0 && !routes.has(key)) return undefined;
    if (index === segments.length) return routes.has(key + END) ? key + END : undefined;
    return find(`${key}/${segments[index]}`, index + 1) ?? find(`${key}/${ANY}`, index + 1);
  };
  return find(method, 0);
}

/** Many servers route without regard to case. */
function segmentsOf(path: string): string[] {
  return path
    .toLowerCase()
    .split("/")
    .filter((segment) => segment !== "");
}
