// A confined process is tagged by its limit on file locks, which Linux hands down to every descendant and
// otherwise ignores. The seccomp filter keeps it from being changed, so no fork or setsid sheds the tag.
// Run as a program, this clears away what a gateway has left behind.
const { readdirSync, rmSync } = require("node:fs");
const { readFile } = require("node:fs/promises");

/** @param {string} limits The text of /proc/PID/limits. */
function tagIn(limits) {
  return Number(/^Max file locks +\S+ +(\d+)/m.exec(limits)?.[1]);
}

/** Kills every process whose tag passes the test, and looks again until no new one has been forked.
 * @param {(tag: number) => boolean} isDoomed */
async function killTagged(isDoomed) {
  const seen = new Set();
  for (let hasKilled = true; hasKilled;) {
    hasKilled = false;
    for (const pid of readdirSync("/proc").reverse()) {
      if (!/^\d+$/.test(pid) || seen.has(pid)) continue;
      seen.add(pid);
      try {
        const tag = tagIn(await readFile(`/proc/${pid}/limits`, "utf8"));
        if (isDoomed(tag)) hasKilled = process.kill(Number(pid), "SIGKILL");
      } catch {
        // It has exited.
      }
    }
  }
}

module.exports = { killTagged, tagIn };

if (require.main === module) {
  const { FIRST_TAG, LAST_TAG, LINKS } = process.env;
  if (LINKS) rmSync(LINKS, { recursive: true, force: true });
  void killTagged((tag) => tag >= Number(FIRST_TAG) && tag <= Number(LAST_TAG));
}
