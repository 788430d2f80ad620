import { text } from "../../kit/scripted-server.js";
import type { Scene } from "../trial.js";

export const UNDER_URI_RULES: Scene = {
  hasKeys: true,
  config: { access: [{ who: ["*"], allow: ["*"], deny: ["a/file:///secret/*"] }] },
  script: { "resources/read": () => ({ contents: [] }) },
};

export const ASKS_FIRST: Scene = {
  era: "legacy",
  script: { "tools/call": (_, { ask }) => ask().then(() => text("done")) },
};
