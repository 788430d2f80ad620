// Reads what the suite saved for a scenario.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { HOST_FINISHED } from "../host/finished.mjs";

/** Warnings count, because some scenarios have no other way to say no. */
const isProblem = ({ status }) => status === "FAILURE" || status === "WARNING";

/** The suite adds this check to any scenario, so it says nothing about whether the scenario ran. */
const isSchemaCheck = ({ id }) => id.startsWith("wire-schema");

function findFolder(name, output) {
  const parent = join(output, dirname(name));
  const pattern = new RegExp(`^(server-|authorization-server-)?${basename(name)}-\\d{4}-\\d\\d-\\d\\dT`);
  const folder = existsSync(parent) && readdirSync(parent).find((entry) => pattern.test(entry));
  return folder && join(parent, folder);
}

/** A client scenario sees only the upstream's side, and can pass although the host got an error. */
function hostProblems(folder) {
  const read = (file) => readFileSync(join(folder, file), "utf8");
  if (!existsSync(join(folder, "stdout.txt")) || read("stdout.txt").includes(HOST_FINISHED)) return [];
  return [{ id: "host", message: read("stderr.txt").trim() || "The host did not finish." }];
}

export function readResult(scenario, output) {
  const folder = findFolder(scenario.name, output);
  if (!folder || !existsSync(join(folder, "checks.json"))) {
    return { ...scenario, problems: [{ id: "suite", message: "The suite saved no checks: see suite.log." }] };
  }

  const checks = JSON.parse(readFileSync(join(folder, "checks.json"), "utf8"));
  const problems = checks.filter(isProblem).map(({ id, status, errorMessage, description }) => ({
    id,
    message: `${status === "WARNING" ? "(warning) " : ""}${errorMessage ?? description}`,
  }));
  problems.push(...hostProblems(folder));
  const passedAny = checks.some((check) => check.status === "SUCCESS" && !isSchemaCheck(check));
  if (!passedAny && problems.length === 0)
    problems.push({ id: "suite", message: "Every check was skipped." });
  return { ...scenario, problems };
}
