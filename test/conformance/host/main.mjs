// The command that the suite's client scenarios run, with the scenario's URL as its last argument.
// It puts a gateway in front of that URL, and uses the gateway as a host would.
import { parseArgs } from "node:util";
import { startGateway } from "../runner/gateway.mjs";
import { REVISIONS } from "../runner/runs.mjs";
import { connect } from "./connect.mjs";
import { drive } from "./drive.mjs";
import { connectSignedIn } from "./enterprise.mjs";
import { HOST_FINISHED } from "./finished.mjs";
import { credentialsFor, driveOAuth } from "./oauth.mjs";

/** Less than the suite's own limit, at which it ends only the shell and would leave the gateway running. */
const GIVE_UP_MS = 25_000;

const {
  values: { era, output, direct },
  positionals: [url],
} = parseArgs({
  allowPositionals: true,
  options: { era: { type: "string" }, output: { type: "string" }, direct: { type: "boolean" } },
});

function fail(message) {
  console.error(message);
  process.exit(1);
}
setTimeout(() => fail(`No answer within ${GIVE_UP_MS} ms.`), GIVE_UP_MS);

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const credentials = credentialsFor(scenario, context, url);

try {
  // Through the gateway the host is always legacy. It then sends no modern header or `_meta`,
  // filters no tool and retries no call, so what the scenario sees is the gateway's own work.
  const client = direct
    ? await connect(url, era === "modern" ? { pin: REVISIONS.modern } : "legacy")
    : context.idp_id_token
      ? await connectSignedIn({ url, era, credentials }, context, output)
      : await connect((await startGateway({ url, era, credentials }, output)).url, "legacy");
  await (credentials ? driveOAuth : drive)(client, scenario, context);
} catch (error) {
  fail(error.message);
}
process.stdout.write(`${HOST_FINISHED}\n`, () => process.exit(0));
