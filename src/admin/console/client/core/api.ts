export type QueryParams = Readonly<Record<string, string | number | readonly string[]>>;

/** Past this, what is on the screen is too old to pass for the present. */
const READ_TIMEOUT_MS = 5000;

/** The gateway answered, and said no. */
export class ApiRequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** False for a proxy's own error page. */
    readonly isFromGateway = true,
  ) {
    super(message);
  }
}

export function get<T>(path: string, query: QueryParams = {}): Promise<T> {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value === "" ? [] : [[name, String(value)]])),
  );
  const search = new URLSearchParams(pairs).toString();
  return send(`${path}?${search}`, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
}

export function post<T>(path: string, body: object = {}, signal?: AbortSignal): Promise<T> {
  const headers = { "content-type": "application/json" };
  return send(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

async function send<T>(path: string, init: RequestInit): Promise<T> {
  const response = await fetch(`/admin/api/${path}`, init);
  if (response.ok) return (await response.json()) as T;
  // A proxy's own error page is not JSON.
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new ApiRequestError(
    response.status,
    error ?? `The answer was HTTP ${response.status}.`,
    error !== undefined,
  );
}

export function explain(error: unknown): string {
  return error instanceof ApiRequestError ? error.message : "The gateway did not answer.";
}
