import { stem } from "../words.js";

/** Each line is words that may stand for one another. A phrase is run together, as pairs of words are indexed. */
const OPERATIONS = `
create add new make insert post register
get read retrieve fetch show view list see display
list enumerate browse overview
update edit modify change patch set alter adjust amend
edit replace rewrite fix correct
delete remove clear erase drop wipe purge discard destroy forget trash rid
search find query lookup look locate filter seek grep
run execute start trigger launch invoke begin kickoff
stop end halt cancel abort terminate kill finish
close quit exit shut dismiss
retry rerun restart redo repeat again
undo revert rollback restore
save write store persist export
remember memory memorize recall
copy duplicate clone fork
move rename relocate transfer
send post tell notify announce publish message
reply respond answer response
upload attach attachment
download export dump
navigate go visit open browse
select choose pick switch
type enter fill input
click tap press hit
check verify validate inspect audit lint
analyze analysis insight diagnose investigate explain
approve accept review confirm
reject decline deny refuse
enable activate turnon
disable deactivate turnoff
associate link connect relate relation relationship association
merge combine join
compare diff difference
wait pause sleep until
emulate simulate pretend mock fake stub
capture record grab
deploy release ship rollout
schedule book plan
reload refresh
clear empty reset flush
remove unlink unset detach disconnect
create generate raise submit open file log start
update rename assign mark
append add insert extend
convert translate transform turn
block intercept abort
resolve complete done
subscribe follow watch monitor
silence mute snooze suppress
publish produce enqueue
consume receive dequeue poll
suspend deactivate freeze
resume unpause reactivate
revoke invalidate expire
rotate regenerate renew
restart reboot
describe inspect
count total aggregate
import ingest load
scrape crawl extract
`;

const THINGS = `
directory folder dir
file document doc
local disk filesystem
image picture photo screenshot
media image audio video sound
issue bug ticket problem defect
task todo ticket
error failure fail broken crash exception
user person people member colleague teammate everyone developer employee
user account profile whoami
customer client contact lead
company organization business
team group workspace
message chat conversation
comment note remark feedback
email mail inbox
event meeting appointment calendar
status state health progress
detail info information metadata
history recent latest past previous last
log output console
config configuration setting preference option
property field attribute column
record row entry item object entity
database table datasource
schema structure definition
tree hierarchy recursive nested structure
content text body
url link address
page site website webpage tab
web browser website
dialog popup alert modal prompt
key keyboard shortcut
request call traffic
pipeline build workflow job
workflow automation
repository project codebase
code source script
permission access allowed role scope
login signin authenticate credential
secret token password
size big large small space
resize size dimension width height
performance speed slow fast latency
usage consumption cost billing spend
invoice bill payment charge
location place position coordinate
direction route
distance far
duration time long
multiple several many batch bulk
label tag category
parent child children
thread discussion conversation comment
fact observation knowledge
version revision release
template boilerplate
test spec
result outcome output
element button node
self whoami myself
height altitude elevation
sprint cycle iteration
ticket case incident
issue story workitem
epic initiative
worklog timesheet timeentry
assignee owner
priority severity urgency
alert alarm monitor
dashboard board
chart graph plot visualization panel
instance server host machine node
volume disk
backup snapshot
bucket container
queue topic stream
collection table dataset
dag pipeline flow
connector integration
flag toggle gate
segment audience cohort
vulnerability finding advisory cve
policy rule
quota limit
deal opportunity
vendor supplier
quote estimate proposal
coupon discount promotion voucher
dispute chargeback
shipment fulfillment fulfilment delivery
inventory stock
employee worker staff
candidate applicant
leave timeoff absence vacation
attendee participant invitee guest
transcript transcription caption
spreadsheet sheet worksheet workbook
presentation deck slideshow
survey form questionnaire
`;

const ABBREVIATIONS = `
ci pipeline
md markdown
css style stylesheet
var variable
org organization
msg message dm
auth authentication
app application
admin administrator
perf performance
a11y accessibility
stats statistics metrics
docs documentation
param parameter argument
id identifier
pkg package
img pic image
ls list
rm delete
`;

const SYNONYMS = new Map<string, readonly string[]>();
for (const line of (OPERATIONS + THINGS + ABBREVIATIONS).split("\n")) {
  const group = line.split(" ").map(stem);
  for (const term of group)
    SYNONYMS.set(
      term,
      [...new Set([...synonymsOf(term), ...group])].filter((other) => other !== term),
    );
}

/** Other stems that may mean the same. */
export function synonymsOf(term: string): readonly string[] {
  return SYNONYMS.get(term) ?? [];
}
