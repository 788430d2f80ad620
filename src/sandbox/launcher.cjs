// Confines itself as the plan on descriptor 3 says, and then becomes the server. It is started for every
// process, so it is plain CommonJS, which Node loads soonest, and all that can be worked out is in the plan.
const { readFileSync, writeSync } = require("node:fs");
const koffi = /** @type {typeof import("koffi")} */ (require("koffi"));

const [PLAN_FD, LISTENER_FD] = [3, 4];
const [CLOSE_RANGE, OPENAT2, CREATE_RULESET, ADD_RULE, RESTRICT_SELF] = [436, 437, 444, 445, 446];
const [RULE_PATH, BIND_TCP, CONNECT_TCP, SCOPE_SOCKETS_AND_SIGNALS] = [1, 1, 2, 3];
const [AT_FDCWD, O_PATH, O_CLOEXEC, RESOLVE_NO_SYMLINKS] = [-100, 0o10000000, 0o2000000, 4];
const [PR_SET_PDEATHSIG, PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION_3] = [1, 38, 0x20080522];
const [SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE, SOL_SOCKET, SCM_RIGHTS] = [1, 8, 32, 1, 1];
const [RLIMIT_LOCKS, F_SETFD, CLOSE_AT_EXEC, SIGKILL, SIGPIPE, SIGXFSZ, SIG_SETMASK] = [
  10, 2, 4, 9, 13, 25, 2,
];

const libc = koffi.load("libc.so.6");
const syscall = libc.func("long syscall(long, long, long, long, long, long)");
const prctl = libc.func("int prctl(int, long, long, long, long)");
const fcntl = libc.func("int fcntl(int, int, long)");
const close = libc.func("int close(int)");

/** Buffers whose addresses the kernel is given, kept from the garbage collector. @type {unknown[]} */
const kept = [];

/** @param {ArrayBufferView} bytes */
function addressOf(bytes) {
  kept.push(bytes);
  return koffi.address(bytes);
}

/** A C struct of 64-bit fields. @param {(number | bigint)[]} fields */
function struct(...fields) {
  return addressOf(BigUint64Array.from(fields, BigInt));
}

/** @param {string} step @param {number} result */
function must(step, result) {
  if (result < 0) throw Object.assign(new Error(step), { errno: koffi.errno() });
  return result;
}

/** @param {import("./plan.js").Plan} plan */
function restrictAccess({ handled, rules, deniesTcp, isScoped }) {
  const ports = deniesTcp ? BIND_TCP | CONNECT_TCP : 0;
  const attributes = struct(handled, ports, isScoped ? SCOPE_SOCKETS_AND_SIGNALS : 0);
  const ruleset = must("Landlock", syscall(CREATE_RULESET, attributes, 24, 0, 0, 0));
  // The paths are real ones. A link that has appeared since was put there to widen a rule.
  const how = struct(O_PATH | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS);
  for (const [written, access] of rules) {
    const path = written === "/proc/self" ? `/proc/${process.pid}` : written;
    const fd = syscall(OPENAT2, AT_FDCWD, addressOf(Buffer.from(`${path}\0`)), how, 24, 0);
    // A path that has gone or changed its kind is left closed.
    if (fd < 0) continue;
    syscall(ADD_RULE, ruleset, RULE_PATH, struct(access, fd), 0, 0);
    close(fd);
  }
  must("Landlock", syscall(RESTRICT_SELF, ruleset, 0, 0, 0, 0));
}

/** @param {import("./plan.js").Plan} plan */
function filterSystemCalls({ seccomp }) {
  const filter = Buffer.from(seccomp.filter, "base64");
  const program = struct(filter.length / 8, addressOf(filter));
  const flags = NEW_LISTENER | WAIT_KILLABLE;
  const listener = must("seccomp", syscall(seccomp.syscall, SET_MODE_FILTER, flags, program, 0, 0));
  const control = addressOf(Int32Array.of(20, 0, SOL_SOCKET, SCM_RIGHTS, listener, 0));
  const message = struct(0, 0, struct(struct(0), 1), 1, control, 24, 0);
  must("seccomp", libc.func("long sendmsg(int, long, int)")(LISTENER_FD, message, 0));
  close(LISTENER_FD);
}

/** @param {import("./plan.js").Plan} plan */
function launch(plan) {
  must("setrlimit", libc.func("int setrlimit(int, long)")(RLIMIT_LOCKS, struct(plan.tag, plan.tag)));
  // With this set, not even root gets its capabilities back at exec.
  must("prctl", prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  restrictAccess(plan);
  must("capset", libc.func("int capset(long, long)")(struct(CAPABILITY_VERSION_3), struct(0, 0, 0)));
  filterSystemCalls(plan);
  must("prctl", prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
  if (libc.func("int getppid()")() !== plan.gatewayPid) return;

  // The gateway's children inherit what its libraries leave open, as LMDB does the store.
  must("close_range", syscall(CLOSE_RANGE, PLAN_FD, 0xffffffff, CLOSE_AT_EXEC, 0, 0));
  // Undoes what Node did to this process as it started.
  for (const fd of [0, 1, 2]) fcntl(fd, F_SETFD, 0);
  for (const signal of [SIGPIPE, SIGXFSZ]) libc.func("long signal(int, long)")(signal, 0);
  libc.func("int sigprocmask(int, void *, void *)")(SIG_SETMASK, Buffer.alloc(128), null);

  const { command, args, env } = plan;
  // The command is looked for in this process's own PATH.
  if (env.PATH !== undefined) process.env.PATH = env.PATH;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const execvpe = libc.func("int execvpe(const char *, const char **, const char **)");
  must("exec", execvpe(command, [command, ...args, null], [...variables, null]));
}

try {
  launch(JSON.parse(readFileSync(PLAN_FD, "utf8")));
} catch (error) {
  const { message, errno } = /** @type {NodeJS.ErrnoException} */ (error);
  writeSync(PLAN_FD, JSON.stringify({ step: message.slice(0, 200), errno }));
}
