import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

/** Connects an SDK client whose user accepts every form as it stands. */
export async function connect(url, mode, token) {
  const client = new Client(
    { name: "conformance-host", version: "1.0.0" },
    {
      capabilities: { elicitation: { form: { applyDefaults: true } }, sampling: {}, roots: {} },
      versionNegotiation: { mode },
    },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  client.setRequestHandler("roots/list", () => ({ roots: [] }));
  const requestInit = token && { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}
