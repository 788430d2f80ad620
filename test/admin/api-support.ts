import request from "supertest";
import { AUTH } from "../kit/gateway.js";

export const ADMINS = { ...AUTH, admins: ["key:alice"] };
export const ALICE = { authorization: "Bearer alice-key" };

/** A GET, or with a body a POST. Every answer must be JSON. */
export function adminApi(origin: string, headers: Record<string, string> = ALICE) {
  const api = request(`${origin}/admin/api/`);
  return (path: string, body?: object | string) =>
    (body === undefined ? api.get(path) : api.post(path))
      .type("json")
      .set(headers)
      .send(typeof body === "object" ? JSON.stringify(body) : body)
      .expect("content-type", /^application\/json/);
}
