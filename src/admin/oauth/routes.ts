import express, { type ErrorRequestHandler, type Request, type Router } from "express";
import { AUTH_METHODS, authenticateClient, GRANT_TYPES, registerClient } from "../../auth/server/clients.js";
import { OAuthRequestError } from "../../auth/server/errors.js";
import { HostSignIns, type ClientRequest, type TokenResponse } from "../../auth/server/host-sign-ins.js";
import { endpointOf, parameterOf, requireParameter } from "../../auth/server/parameters.js";
import { authorizeRoutes } from "./authorize.js";
import {
  auditStranger,
  AUTHORIZE_PATH,
  refusalFor,
  takesDocuments,
  type OAuthServerOptions,
} from "./options.js";

const METADATA_PATH = "/.well-known/oauth-authorization-server";
const REGISTER_PATH = "/oauth/register";
const TOKEN_PATH = "/oauth/token";
const REVOKE_PATH = "/oauth/revoke";
const MAX_BODY = "16kb";
const RETRY_AFTER_S = "5";

/** The gateway as an authorization server. Mount at the root, after `sessions.router` and before `signInRoutes`. */
export function oauthServerRoutes(options: OAuthServerOptions): Router {
  const { activity, authenticator, baseUrl, clock, log } = options;
  const hosts = new HostSignIns(options);
  const readForm = express.text({ type: "application/x-www-form-urlencoded", limit: MAX_BODY });
  const router = express.Router();
  router.use((_request, _response, next) => next(authenticator()?.gatewayTokens ? undefined : "router"));

  function clientRequestOf(request: Request): [URLSearchParams, ClientRequest] {
    if (typeof request.body !== "string")
      throw new OAuthRequestError("invalid_request", "Send the request as application/x-www-form-urlencoded");
    const form = new URLSearchParams(request.body);
    const clientId = authenticateClient(form, request.headers.authorization);
    return [form, { clientId, endpoint: endpointOf(form, baseUrl()), address: request.socket.remoteAddress }];
  }

  function grant(form: URLSearchParams, client: ClientRequest): Promise<TokenResponse> {
    const type = requireParameter(form, "grant_type");
    if (type === "refresh_token") return hosts.refresh(requireParameter(form, "refresh_token"), client);
    if (type !== "authorization_code")
      throw new OAuthRequestError("unsupported_grant_type", `grant_type must be ${GRANT_TYPES.join(" or ")}`);
    const [code, verifier] = [requireParameter(form, "code"), requireParameter(form, "code_verifier")];
    return hosts.redeem(code, verifier, parameterOf(form, "redirect_uri"), client);
  }

  // RFC 8414 puts the path of the gateway's URL after the well-known one.
  router.get(`${METADATA_PATH}{/*rest}`, (request, response, next) => {
    const suffix = request.path.slice(METADATA_PATH.length) || "/";
    if (["/", new URL(baseUrl()).pathname].includes(suffix))
      response.json(metadataOf(baseUrl(), takesDocuments(options)));
    else next();
  });

  router.use([REGISTER_PATH, TOKEN_PATH, REVOKE_PATH], (_request, response, next) => {
    response.set({ "cache-control": "no-store", pragma: "no-cache" });
    next();
  });

  router.post(REGISTER_PATH, express.json({ limit: MAX_BODY }), (request, response) => {
    const { client, answer } = registerClient(request.body, clock.now());
    auditStranger(options, request, {
      method: "sign-in/register",
      host: client.name,
      decision: "allowed",
      outcome: "ok",
    });
    response.status(201).json(answer);
  });

  // A host that is not told its new refresh token would later be taken for a thief.
  router.post(TOKEN_PATH, readForm, (request, response) =>
    activity.finishBeforeStop(
      grant(...clientRequestOf(request)).then((tokens) => void response.json(tokens)),
    ),
  );

  router.post(REVOKE_PATH, readForm, async (request, response) => {
    const [form, client] = clientRequestOf(request);
    await hosts.revoke(requireParameter(form, "token"), client);
    response.end();
  });

  const explain: ErrorRequestHandler = (error, request, response, _next) => {
    const { status, code, message } = refusalFor(error, log);
    if (status === 401) response.set("www-authenticate", 'Basic realm="mcp-manifold"');
    if (status === 503) response.set("retry-after", RETRY_AFTER_S);
    // Every 401 is audited where the request comes in.
    if (status !== 401)
      auditStranger(options, request, { method: "sign-in/request", decision: "denied", outcome: code });
    response.status(status).json({ error: code, error_description: message });
  };
  return router.use(explain, authorizeRoutes(options, hosts));
}

/** RFC 8414. It names no scopes, since a host has none to ask for. */
function metadataOf(issuer: string, hasDocuments: boolean): object {
  return {
    issuer,
    authorization_endpoint: issuer + AUTHORIZE_PATH,
    token_endpoint: issuer + TOKEN_PATH,
    registration_endpoint: issuer + REGISTER_PATH,
    revocation_endpoint: issuer + REVOKE_PATH,
    response_types_supported: ["code"],
    response_modes_supported: ["query"],
    grant_types_supported: GRANT_TYPES,
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: AUTH_METHODS,
    client_id_metadata_document_supported: hasDocuments,
    authorization_response_iss_parameter_supported: true,
  };
}
