export const GENERAL_TOPICS: string = `
# Operations
list: all, every, everything, everyone, everybody, which, how many, available, exist
multiple batch: these, several, both, at once, in one go, together, bulk, two, three, four, five, six, ten, twenty
search: anywhere, anyone, anybody, anything about, is there, are there, mention, containing, matching, named,
  titled, similar, already, popular, across, occurrence
query filter: where, sorted, only those, rows, overdue, older than, newer than, greater than, more than, less than
latest recent: last, newest, yesterday, today, this week, last night, this morning, overnight, lately, since, so far
clear: everything, completely, entirely, from scratch, clean slate, fresh
remove: stop, no longer, undo, cancel, lift, turn off, disable, obsolete, outdated, stale, anymore, wrong
set: put, store, save, inject, seed, write, stash, override
append: to the end, at the end, to the bottom, at the bottom
move: put in, under, into, relocate, nest, reparent, archive
self user: am i, who am i, my account, my own, connected as, integration, bot, token
details info: about, full, more on, tell about
wait: until, appear, disappear, go away, hold on, seconds, spinner, finish loading
count: how many, number of, tally, how often
aggregate: sum of, average, median, grouped by, breakdown, subtotal, per month, per day, per region, in total
sort order: alphabetical, alphabetically, ascending, descending, oldest first, newest first, highest first,
  ranked
compare: versus, vs, side by side, stack up against, differ, what changed between
copy duplicate: replicate, another one like, same as the, make another, carbon copy
merge duplicate: dedupe, deduplicate, consolidate, entered twice, same person twice, fold into
restore: undelete, unarchive, accidentally deleted, deleted by mistake, recover, recycle bin, resurrect
archive: shelve, mothball, retire, hide without deleting, out of the way
export: as csv, to csv, as pdf, as a spreadsheet, offline copy, printable
import: from csv, from a csv, ingest, bulk load, migrate from
upsert: create or update, add or update, insert or update, if missing, unless it exists
validate preview: dry run, without applying, without running, without sending, sanity check, well formed
pause suspend: on hold, freeze, temporarily stop, temporarily disable, on ice
resume: unpause, unfreeze, reactivate, reenable, back on again
rename title: retitle, change the name, new name, call it, should be called
label tag: categorize, categorise, classify, flag as, untag
subscribe watcher: keep me posted, keep me updated, in the loop, keep an eye, get notified
favorite star: favourite, bookmark, saved items, shortlist
summary: recap, gist, tldr, rundown, digest, in a nutshell, key points, takeaways, at a glance

# Time
schedule cron: every day, every night, every morning, every hour, every week, every monday, hourly,
  recurring, periodically
history: over time, used to be, previously, timeline, who edited, earlier versions, paper trail
upcoming: tomorrow, next week, next month, coming days, later today, on the horizon
due date: deadline, overdue, running late, by friday, end of week, eod
expiration: expire, expiry, lapse, valid until, still valid, ttl, time to live
current time: time is it, what day is it, today date, local time, clock
convert timezone: pst, pdt, est, edt, cet, gmt, jst, their time, my time, daylight saving
retention: how long we keep, kept for, keep for, auto delete, age out

# Ownership and state
assign assignee: reassign, delegate, unassigned, my plate, working on, take ownership, give it to
owner: who owns, responsible for, in charge of, point of contact, who maintains, accountable
share permission: give access, grant access, who can see, who can edit, view only, read only, make public,
  make private, collaborator
transition status: in progress, mark as done, mark done, to done, in review, reopen, wont fix, ready for qa
complete: mark as done, mark done, mark as finished, all done
pending approval: awaiting, waiting on me, waiting for me, needs my ok, green light, go ahead from
health status: up and running, is down, still up, reachable, alive, responsive, operational, unhealthy
quota limit: allowance, throttled, maxed, headroom, ceiling, used so far, have left
activity feed: been up to, what is new, been happening, while i was away
notification: pinged me, tagged me, mentioned me, needs my attention, unread

# Files
file: disk, on disk, desktop, downloads, laptop, computer, locally, local, drive, documents
directory: subfolder, subdirectory, folder
read file: contents, say, lines, tail, head, cat
file info metadata: last modified, last changed, last edited, how big, how large, file size, timestamp, permissions
size: largest, biggest, heaviest, disk space, disk usage, space, megabytes, gigabytes
tree: layout, organised, organized, subfolders, hierarchy, outline, nested
edit: typo, line, swap, replace, bump, tweak
media image: png, jpg, jpeg, gif, svg, webp, mp3, wav, photo, logo, audio
allowed: can you access, have access, permitted, may access
bucket object storage: s3, blob, gcs
spreadsheet sheet: excel, xlsx, cell, workbook

# Places
address: street, road, avenue, lane, boulevard, postcode, postal code, zip code
coordinates: latitude, longitude, gps, lat long, pin
place search: near, nearby, nearest, closest, around, restaurant, cafe, coffee, hotel, pharmacy, hospital, bar, pub,
  station, parking, gym, shop, supermarket, atm
place details: opening hours, open hours, hours, phone number, rating, reviews, open on
direction: how do i get, how to get, get from, route, way to, walk, drive, cycling, cycle, bike, transit, train, bus,
  turn by turn, commute
distance travel: how far, how long, miles, km, kilometers, kilometres, drive time, driving time, eta
elevation: sea level, how high, altitude
weather forecast: rain, snow, temperature, sunny, wind
time zone: what time, utc

# Research
web search: google, look online, headlines, current events, press coverage
fetch scrape url: this link, this article, page text, read the site, https, www
crawl: whole site, entire site, every page of, sitemap, spider
paper: arxiv, pubmed, doi, citation, preprint, peer reviewed, literature, scholarly
`;
