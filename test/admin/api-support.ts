import { AUTH } from "../kit/gateway.js";

export const ADMINS = { ...AUTH, admins: ["key:alice"] };
export const ALICE = { authorization: "Bearer alice-key" };

/** A GET, or with a body a POST. */
export function adminApi(origin: string, headers: Record<string, string> = ALICE) {
  return async (path: string, body?: object | string) => {
    const response = await fetch(`${origin}/admin/api/${path}`, {
      method: body === undefined ? "GET" : "POST",
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    return { status: response.status, headers: response.headers, body: (await response.json()) as any };
  };
}
