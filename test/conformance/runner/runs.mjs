// Which scenarios run, between which eras.
import { AUTHORIZATION_SCENARIOS } from "./authorization.mjs";
import { INSPECTOR_SCENARIOS } from "./inspector.mjs";
import { FLOWS_NOT_OFFERED } from "../expected-failures.mjs";
import { readRequirements } from "./tools.mjs";

export const REVISIONS = { modern: "2026-07-28", legacy: "2025-11-25" };

const NOT_JUDGED = new Set([
  // Resuming a host's stream is optional, and the suite has this scenario on hold.
  "server-sse-polling",
  // The suite skips its only check, whatever the server does.
  "tasks-status-notifications",
]);

const isTasks = (scenario) => scenario.startsWith("tasks-");
const isOAuth = (scenario) => scenario.startsWith("auth/");

function scenariosOf(era, side) {
  const requirements = readRequirements(REVISIONS[era]);
  const wanted = (scenario) => !NOT_JUDGED.has(scenario) && !(scenario in FLOWS_NOT_OFFERED);
  const unscored = requirements.not_scored.filter(({ leg }) => leg === side).map(({ scenario }) => scenario);
  return [
    ...requirements[side].map((name) => ({ name, group: isOAuth(name) ? "required OAuth" : "required" })),
    ...unscored.map((name) => ({
      name,
      group: isTasks(name) ? "tasks" : isOAuth(name) ? "unscored OAuth" : "unscored",
    })),
  ].filter(({ name }) => wanted(name));
}

/** The suite is the host, and a fixture is the upstream. */
const serverRun = (host, upstream) => ({
  name: `${host}-${upstream}`,
  side: "server",
  revision: REVISIONS[host],
  upstream,
  crossesEras: host !== upstream && upstream !== "both",
  // A legacy upstream has no tasks extension to relay.
  scenarios: scenariosOf(host, "server").filter(({ name }) => upstream === "modern" || !isTasks(name)),
});

/** No revision requires these. They find their own way to a skill, so the fixture keeps its prefix. */
const skillsRun = (host, upstream) => ({
  ...serverRun(host, upstream),
  name: `skills-${host}-${upstream}`,
  prefix: true,
  isUnlisted: true,
  scenarios: ["enumeration", "manifest", "directory"].map((name) => ({
    name: `sep-2640-skills-${name}`,
    group: "skills",
  })),
});

/** The suite is the upstream, and judges the gateway as its client. */
const clientRun = (upstream, direct) => ({
  name: `client-${upstream}`,
  side: "client",
  revision: REVISIONS[upstream],
  upstream,
  // With no gateway there would be nobody to sign in to the upstream.
  scenarios: scenariosOf(upstream, "client").filter(({ name }) => !(direct && isOAuth(name))),
});

const inspectorRun = (upstream) => ({
  name: `inspector-${upstream}`,
  side: "inspector",
  revision: REVISIONS[upstream],
  upstream,
  // The Inspector is a legacy host unless it is told otherwise.
  crossesEras: upstream === "modern",
  scenarios: INSPECTOR_SCENARIOS,
});

/** The suite is a host, and judges the gateway as its authorization server. */
const authorizationRun = {
  name: "authorization",
  side: "authorization",
  revision: REVISIONS.modern,
  scenarios: AUTHORIZATION_SCENARIOS,
};

const matches = (name, pattern) =>
  pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

export function selectRuns({ run: runPattern = "*", scenario: scenarioPattern = "*", direct = false }) {
  const all = [
    serverRun("modern", "modern"),
    serverRun("legacy", "legacy"),
    serverRun("modern", "legacy"),
    serverRun("legacy", "modern"),
    serverRun("legacy", "both"),
    skillsRun("modern", "modern"),
    skillsRun("modern", "legacy"),
    skillsRun("legacy", "modern"),
    skillsRun("legacy", "legacy"),
    clientRun("modern", direct),
    clientRun("legacy", direct),
    inspectorRun("modern"),
    inspectorRun("legacy"),
    ...(direct ? [] : [authorizationRun]),
  ].filter(({ crossesEras }) => !(direct && crossesEras));

  const selected = all
    .filter(({ name }) => matches(name, runPattern))
    .map((run) => ({
      ...run,
      direct,
      whole: scenarioPattern === "*",
      scenarios: run.scenarios.filter(({ name }) => matches(name, scenarioPattern)),
    }))
    .filter(({ scenarios }) => scenarios.length > 0);

  if (selected.length > 0) return selected;
  throw new Error(`No scenario matches. The runs are: ${all.map(({ name }) => name).join(", ")}.`);
}
