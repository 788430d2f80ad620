export const ENGINEERING_TOPICS: string = `
# Code hosting and builds
repository: project, hosted, remote, upstream, library
issue: bug, ticket, bug report, feature request, reported, backlog, milestone, assignee, regression
pull request: for review, draft, reviewer, squash, rebase
review: approve, approval, request changes, lgtm, sign off, signed off, looks good
comment: reply, feedback, inline, remark, respond
commit: committed, changelog, git log, who changed
commit push file: check in
fork: own copy, my copy, personal copy
branch update: behind, out of date, sync, rebase
code search: usage, usages, used, defined, definition, references, call sites, callers, function, codebase
status: green, red, passing, pass, checks
files changed: diff, touch, touches
user: handle, username, developer, maintainer, contributor
pipeline build: ci, nightly
failure logs: fail, broke, broken, red, crashed, stack trace, error output
flaky: intermittent, intermittently, randomly, unreliable, unstable, sporadic, flake, flakiness, sometimes
artifact: build output, binary, binaries, coverage report, installer, apk, produced
rollback: revert, previous version, previous release, last good, roll
version: deployed, released, in production
usage: credit, spend, cost, billing, consumption
resource underused: oversized, overprovisioned, over provisioned, underutilized, underutilised, wasting, idle, downsize
config validate: yml, yaml, syntax, mistakes, valid
pod container: kubernetes, docker, replica, deployment
metric: latency, throughput, error rate, uptime, p99, dashboard
alert incident: outage, paged, on call, downtime
sql query: select from, join, postgres, mysql, sqlite

# Code, packages and tests
blame: who wrote, who introduced, last touched, who added this line
release tag: cut a version, new version, changelog, semver, hotfix
package dependency: npm, pypi, maven, crate, nuget, lockfile, third party library, transitive
library documentation: api reference, sdk, code example, sample code, official guide, how to use, quickstart
code quality: smell, technical debt, tech debt, maintainability, complexity, static analysis, linter
test coverage: untested, uncovered, lines covered, not covered
test case run: qa, regression suite, smoke, acceptance criteria
api specification: openapi, swagger, graphql, rest endpoint
execute code sandbox: python, jupyter, notebook, interpreter, repl
shell command: terminal, bash, ssh, powershell, cli, sudo

# Browsers
page browser: site, website, homepage, webpage, web app, tab, landing page, form, banner, button, checkout, screen
click: button, press, tap, link, checkbox, tick, toggle, double click, right click
key press keyboard: escape, esc, ctrl, cmd, shift, alt, backspace, arrow, enter key, hit enter, press enter, hotkey,
  spacebar, keystroke, shortcut
type text input: field, box, textbox, textarea, search box, search bar, typing, focused, enter
form fill: fields, application, signup, registration, checkboxes
select option: dropdown, drop down, picker, combobox, choose, pick
hover: tooltip, menu
drag: reorder, slider, rearrange
drop: dropzone, drop zone, upload zone
upload: attach, file picker, file chooser, file input
mouse position: cursor, pointer, pixel, canvas, coordinates, x, y
down: hold
up: release
scroll: further down, bottom of the page
dialog: confirm, confirmation, are you sure, popup, pop up, alert
resize: viewport, window, width, wide, narrow, widen, breakpoint, tablet, resolution
emulate: mobile, phone, iphone, android, device, 3g, 4g, throttle, slow down, user agent, geolocation, pretend, spoof,
  as if
color scheme media: dark mode, light mode, dark theme, print styles, reduced motion, high contrast, print preview
network offline: no internet, internet, connection, connectivity, wifi, disconnected, online, airplane
network request: api call, xhr, ajax, endpoint, http, 404, 500, 403, 401, headers, payload, response body, traffic,
  waterfall, calls
route: mock, stub, fake, intercept, block, canned, interception
console message: javascript error, js error, warning, uncaught, exception, errors, logged
evaluate script: javascript, document, window, expression, snippet, extract, scrape
css style: font, margin, padding, color, colour, computed, z index, stylesheet, background, border, layout
snapshot: accessibility tree, elements, uid, uids, buttons, structure, headings, dom
screenshot: picture, image, look like, capture, photo
video recording: clip, film, screen recording
performance trace: slow, sluggish, laggy, janky, jank, web vitals, lcp, cls, inp, page load, load time, profile, profiling
heap memory: leak, ram, garbage, retained
audit: seo, best practices, score, wcag, a11y
devtools: inspector, developer tools, dev tools
storage state: login, session, auth, authenticated, logged, signed
back: previous page, last page
reload: refresh
find text: appear, occur, locate

# Issue tracking and projects
issue: story, user story, epic, spike, chore, work item
sprint cycle: iteration, velocity, burndown, scrum, carry over, standup
board: kanban, swimlane, wip
issue link dependency: blocked by, blocker, duplicate of, relates to, prerequisite, holding up
subtask: sub task, child issue, child ticket, smaller pieces, smaller tasks, action item
worklog time entry: timesheet, log hours, hours spent, time spent, hours worked, billable, timer, spent hours
estimate: story points, t shirt size, level of effort
priority: urgent, p0, p1, p2, asap, most important, most pressing
milestone roadmap: initiative, target date, launch date, planned for, gantt
goal: okr, key result, objective, quarterly target

# Cloud and infrastructure
instance compute: ec2, server, virtual machine, droplet, vps, bastion
function invoke: lambda, serverless, cold start
region zone: data center, datacenter, us east, us west, eu west, multi az
firewall security group: open port, inbound, outbound, allowlist, whitelist, block ip,
  exposed to the internet
network subnet: vpc, cidr, ip range, peering, nat gateway, private ip
dns record: cname, mx, txt entry, nameserver, subdomain, apex, point the domain, hostname
certificate: ssl, tls, cert, padlock
cache purge: cdn, invalidate, cached copy, stale content, edge copy
volume: ebs, persistent disk, block storage, pvc
backup snapshot: point in time, restore point, disaster recovery, safety copy
cost billing: cloud bill, expensive, overspend, paying for, cheaper, savings, finops, run rate
stack plan: terraform, cloudformation, infrastructure as code, iac, drift, provision
deployment: go live, went live, to production, to prod, to staging, preview url, redeploy
environment variable: env var, dotenv, config var, connection string

# Containers
scale replica: more pods, fewer pods, more instances, more copies, autoscale, hpa, capacity
pod logs events: crashloop, crashloopbackoff, oomkilled, keeps restarting, evicted, imagepullbackoff,
  stdout, stderr
restart: bounce, reboot, power cycle, recycle
node cluster: cordon, drain, taint, control plane, kubelet, unschedulable
apply manifest: kubectl, kustomize, configmap, daemonset, statefulset, crd
exec: shell into, inside the container, inside the pod, in the container
image registry: dockerfile, ecr, docker hub, docker pull, docker push
sync application: gitops, out of sync, reconcile the cluster
context namespace: kubeconfig, which cluster, another cluster

# Observability and errors
metric query: cpu, memory usage, utilization, utilisation, p95, p50, requests per second, qps, time series,
  promql
log search: syslog, printed, stack trace, 5xx, logql, error lines
trace span: bottleneck, slow request, apm, across services, downstream call, opentelemetry
monitor alert rule: threshold, warn me, alert me when, notify me when, goes above, drops below, exceeds,
  firing, alarm
silence mute: snooze, suppress, noisy, maintenance window, stop paging, stop alerting
dashboard panel: graph, chart, widget, tile, visualization, visualisation
slo: error budget, burn rate, sli, service level, nines
error issue event: exception, traceback, stacktrace, unhandled, crash, users affected, breadcrumb
anomaly: unusual, outlier, abnormal, sudden jump, sudden drop, spike in
synthetic check: uptime, heartbeat, probe, canary test

# Incidents and IT service
oncall schedule: on call, on duty, rotation, rota, pager, who is covering
override: cover for, swap shift, cover my shift, take my shift, stand in for
acknowledge: ack, i am on it, looking into it
escalation policy: nobody answers, no one responds, next in line, second line, wake up
incident: sev1, sev2, sev, war room, postmortem, post mortem, root cause, rca, mttr
change request: cab, planned maintenance, change window, change freeze
catalog request: new laptop, order equipment, need a license, need a licence, service desk
asset device: cmdb, serial number, hardware, warranty, mdm, lost laptop, remote wipe

# Databases and warehouses
execute sql: ddl, alter table, truncate, stored procedure, cte, snowflake, bigquery, redshift, clickhouse
describe table schema: what columns, which columns, data type, primary key, foreign key, nullable, ddl
explain query plan: slow query, sequential scan, full scan, table scan, query is slow, optimizer, planner
index: speed up queries, speed up lookups, btree, unique constraint
migration: schema change, add a column, drop a column, new column, alter table
session lock: deadlock, long running queries, blocking queries, active connections, stuck query
database health: vacuum, bloat, replication lag, cache hit
collection document: mongo, mongodb, nosql, firestore, dynamodb, bson
key value: redis, memcached, cached, hash field, sorted set
sample rows: first few, peek, few records, example records, data looks like
catalog dataset: warehouse, lakehouse, data lake, data mart
vector embedding: semantic, nearest neighbor, nearest neighbour, similarity, rag, by meaning
index mapping: elasticsearch, opensearch, shard, analyzer, reindex

# Data pipelines and messaging
dag job run: etl, elt, backfill, airflow, nightly load, batch load, orchestration
lineage: downstream, upstream of, comes from, feeds into, derived from, impact analysis
connector sync: replication, resync, ingestion, cdc
data quality freshness: stale data, null values, missing values, last loaded, duplicate rows
topic produce consume: kafka, pubsub, pub sub, event stream, broker, partition
consumer group: lag, offset, falling behind, rebalance
queue: sqs, rabbitmq, dead letter, dlq, enqueue, dequeue, redrive
webhook: callback url, call my endpoint, post to my url

# Feature flags and machine learning
feature flag: kill switch, feature toggle, feature gate, dark launch, gradual rollout, percent of users,
  beta users
experiment: a b test, ab test, split test, control group, statistically significant, uplift, holdout
targeting segment: only for users, internal users, early access, audience
model: llm, checkpoint, pretrained, fine tune, finetune, weights, classifier, inference
experiment run: hyperparameter, training loss, epoch, accuracy, sweep
prompt evaluation: evals, hallucination, llm judge, system message
generate image: illustration, artwork, draw me, text to image, photorealistic
speech audio: read aloud, out loud, voiceover, narrate, tts, text to speech
translate language: in spanish, in french, in german, into spanish, into french, into german, into english,
  japanese, localize, localise

# Identity and security
deactivate user: offboard, left the company, leaver, deprovision, terminated employee, revoke access
invite user: onboard, new hire, new starter, joiner, new teammate, provision an account
reset password unlock: locked out, forgot password, forgotten password, cannot log in, cannot sign in
factor mfa: 2fa, two factor, authenticator, otp, passkey, yubikey, lost phone
role policy: iam, rbac, privilege, admin rights, make admin, entitlement, access denied, allowed to
group member: distribution list, mailing list, roster, part of the team, on the team
application sso: saml, oidc, oauth, single sign on, redirect uri
audit log: who did, who deleted, who accessed, sign in attempts, login attempts, failed logins,
  compliance trail
secret: api key, vault, credentials, passphrase, private key, rotate
vulnerability: cve, cvss, exploit, insecure, security hole, security flaw, advisory, unpatched, owasp
scan finding: sast, dast, sbom, misconfiguration, leaked, hardcoded, false positive
threat detection: malware, phishing, ransomware, suspicious, malicious, compromised, breach, ioc, intrusion
isolate host: quarantine, infected, containment
compliance control: soc 2, soc2, iso 27001, hipaa, gdpr, pci, auditor, evidence
`;
