import { expect, it } from "vitest";
import { startGitea } from "./gitea.js";

it("starts a Gitea that knows a user by their token, and is an OpenID provider", async () => {
  const gitea = await startGitea();
  const token = await gitea.addToken(await gitea.addUser("ada"));
  const read = async (path: string) =>
    (await fetch(gitea.origin + path, { headers: { authorization: `Bearer ${token}` } })).json();

  expect(await read("/api/v1/user")).toMatchObject({ login: "ada", is_admin: false });
  expect(await read("/.well-known/openid-configuration")).toMatchObject({ issuer: gitea.origin });
  expect((await gitea.addOAuthApplication("http://127.0.0.1/callback")).clientSecret).toMatch(/^gto_/);
}, 90_000);
