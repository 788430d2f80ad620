import { PhraseTable } from "./phrase-table.js";

/** Phrases whose own words would mislead, and what is searched for in their place. */
export const IDIOMS: PhraseTable = new PhraseTable(`
create: set up, spin up, put together, draw up, write up, stand up
get: pull up, give me, show me, tell me, let me see, look at, take a look, find out, check out, figure out
open: bring up, fire up, pop open
search: look up, look for, look through, track down, hunt for, hunt down, dig up
analyze: dig into, drill into, drill down, look into, break down
start: kick off, fire off
delete: get rid of, throw away, throw out, take out, take off, tear down
clear: clear out, clean out, wipe out, empty out
close: shut down
update latest: up to date
recent history: catch me up, catch up
fill: fill in, fill out
select: pick out, switch over
hover: mouse over, mouseover
release up: let go
rollback: roll back
navigate: go to, head to, head over, take me to, browse to
login: log in, sign in, log into, sign into
logout: log out, sign out
enable: turn on, switch on
disable: turn off, switch off
save: write down, jot down, write out
size: take up, taking up
task: follow up
repository: open source, repo, repos
pull request: pr, prs
merge request: mr, mrs
database: db
javascript: js
typescript: ts
kubernetes: k8s
virtual machine: vm, vms
environment: env
direct message: dm, dms
latitude: lat
longitude: lng, lon
backup: back up
restore: bring back
assign: hand over, hand off
complete: check off, tick off, cross off, wrap up
cancel: call off
reschedule: push back, put off, move up, bring forward
reject: turn down
summarize: sum up, boil down
total: add up, tot up
deploy release: roll out, push out
scale: ramp up, ramp down, dial up, dial down
stop: spin down, power off, power down, wind down
deprecate archive: phase out
refund: pay back
unsubscribe: opt out
contact message: reach out, get in touch, touch base
invite add: loop in
upcoming: coming up
time off: pto
profit loss: p l, p and l, pnl
experiment: a b test, a b testing
knowledge base: kb
load balancer: lb, elb, alb
transaction: txn, txns
meeting: 1 on 1, one on one
`);
