export const BUSINESS_TOPICS: string = `
# Customer records, wikis, chat and memory
crm object: deal, contact, company, lead, prospect, customer, opportunity, client, account, sales
association: link, attach, attached, linked, connect, tie, tied, related, belong
property: field, column, attribute, picklist, dropdown, allowed values
engagement: note, task, call, reminder, activity
workflow: automation, sequence, nurture, enrollment, drip
schema: custom object, columns, structure
link: url, share
database data source: table, tracker, column, rows, entries, board, inventory, spreadsheet
page: wiki, doc, handbook, guide, notes, article, card, row
block: paragraph, heading, bullet, callout, toggle, to do, checklist, section, divider, quote
children: nested, inside, sub items
property: status, due date, deadline, owner, priority, icon, cover
markdown content: whole, entire, full text, body, rewrite
message post: tell, announce, notify, let know, ping, remind, say, shout, inform, heads up
message history: said, discussed, talking about, happened, chatter, missed
thread reply: under, answer, responses, responded
reaction emoji: thumbs up, react, checkmark, check mark, heart, eyes, tada
user profile: time zone, timezone, job title, phone number
user: members, staff, people, teammates, who
memory graph: remember, recall, forget, memorize, know about, you know, knowledge, fact, future chats, for later
entity: person, entry, supplier, vendor
observation: fact, detail, preference, prefers, remember that
relation: works for, works at, reports to, manages, supervises, belongs to, owns, depends on, between
email message: inbox, unread, cc, subject line, sender
calendar event: meeting, agenda, appointment, invite, availability, free slot, reschedule
payment: refund, charge, invoice, subscription, payout
design frame: mockup, wireframe, prototype
web search: online, on the internet, news

# Analytics and BI
report analytics: kpi, visitors, pageviews, page views, bounce rate, site traffic, active users, dau, mau
funnel: conversion, dropoff, abandon, signup flow, where users leave
retention cohort: churn, stickiness, returning users, keep coming back
trend insight: week over week, month over month, year over year, yoy, growth, over time
chart: plot, histogram, pie, bar graph, line graph, scatter, visualize, visualise
dimension measure: slice by, split by, broken down by, semantic layer, pivot
session replay: rage click, heatmap, watch what users, user recording
realtime: real time, on the site now, live visitors
survey response: questionnaire, poll, nps, respondent, form submission

# Customer support
ticket case: complaint, complain, helpdesk, help desk, support request, wrote in, customer issue, requester
conversation reply: get back to, write back, live chat, answer the customer
internal note: private comment, agents only, customer cannot see, not visible to
article knowledge base: faq, help center, help centre, kb, how to guide, self service, runbook
macro template: canned response, canned reply, saved reply, standard answer
sla: first response, response time, time to resolution, about to breach
satisfaction rating: csat, unhappy customers, happy customers, sentiment

# Sales and marketing
opportunity deal stage: closed won, closed lost, negotiation, close date, sales pipeline, win rate, upsell,
  renewal
lead convert: qualified, mql, inbound enquiry, inbound inquiry
enrich person company: firmographic, work email, decision maker, linkedin, funding round, company size
quote: proposal, price estimate, quotation, cpq
campaign: newsletter, email blast, mailshot, mass email, promotion, outreach
audience subscriber: mailing list, opt in, opted out, unsubscribe, recipients
campaign report: open rate, click rate, click through, ctr, bounced, deliverability
ad campaign insights: advert, advertising, impressions, cpc, cpm, roas, ppc, retargeting
keyword ranking: seo, serp, backlink, search volume, organic traffic, domain authority
social post: tweet, retweet, hashtag, followers, instagram, linkedin, subreddit

# Payments, accounting and spend
refund: money back, charged twice, double charged, overcharged, reverse the charge
subscription: recurring billing, monthly plan, annual plan, upgrade plan, downgrade, free trial, mrr,
  auto renew
dispute: chargeback, contested, fraudulent, cardholder
coupon discount: promo code, voucher, percent off, promotion code
price product: pricing, per seat, msrp, sell for, how much we charge
payment link checkout: pay online, way to pay, buy button, collect money
balance: funds, cash, how much money, in the bank
payout transfer: deposit, wire, ach, settlement, disbursement, send money
invoice receivable: unpaid, owe us, owes, past due, aging, ageing, bill the client, bill the customer, net 30
bill payable vendor: we owe, supplier, creditor
profit loss report: p l, pnl, income statement, net income, revenue, gross margin, earnings, profitable
journal ledger account: debit, accrual, bookkeeping, general ledger, gl, depreciation, month end close
transaction: bank statement, reconcile, reconciliation, card charges, purchases
expense: receipt, reimburse, reimbursement, mileage, per diem, out of pocket, corporate card
purchase order: procurement, requisition, po, order from supplier
tax: vat, gst, 1099, withholding
stock quote market: ticker, share price, trading at, nasdaq, dividend, bitcoin, crypto
currency exchange rate: forex, fx, in euros, in dollars, to usd, to eur, to gbp

# Commerce
order: bought, purchased, shopper, buyer, cart, basket
inventory: in stock, out of stock, sold out, restock, stock level, on hand, units left, running low
product variant: sku, merchandise, storefront, barcode, listing price
fulfillment shipment tracking: parcel, courier, carrier, dispatched, delivered, shipping label, in transit
return: rma, send back, sent back, arrived damaged

# People and recruiting
time off leave: vacation, pto, holiday, sick day, day off, days off, parental, absence, who is out
employee directory: org chart, headcount, direct reports, line manager, hire date, department, tenure
payroll compensation: salary, payslip, pay stub, paycheck, wage, bonus, pay raise
candidate application: applicant, cv, recruiter, hiring, applied for, talent pool
job posting: vacancy, open role, open position, job opening, careers page
interview: phone screen, scorecard, onsite, hiring panel
performance review: appraisal, self assessment, peer feedback, 360

# Email, calendar and meetings
send email: write to, drop a line, bcc, cover note, gmail, outlook
draft: compose, unsent, do not send, before sending, send later
email search: heard back, wrote to me, sent me, got from, mailbox, correspondence
label filter: spam, junk, mark as read, mark unread, inbox rule
auto reply: out of office, ooo, vacation responder, away message
free busy availability: am i free, is free, are free, find a time, open slot, double booked, good time
create event: block time, block off, one on one, lunch with, call with, book a room, put on my calendar
list events: my day, my week, my schedule, my afternoon, my morning, do i have on
respond event: rsvp, tentative, attend, accept the invite, decline the invite, cannot make it
meeting transcript recording: minutes of, on the call, during the call, who said, captions, subtitles,
  transcribe
participant attendee: who joined, who attended, who came, guest list, invitee
contact: address book, phone number, mobile number, email address, vcard
sms message: text message, send a text, text him, text her, text them, whatsapp
presence status: do not disturb, dnd, away from keyboard, afk, who is online
reminder task: remind me, nudge me, to do list, errand

# Documents, design and content
range values: cells, formula, vlookup, header row, worksheet
format: bold, italic, underline, highlight, font size, strikethrough
presentation slide: deck, powerpoint, pptx, keynote, speaker notes
document: docx, word file, memo, letter, manuscript
extract text pdf: ocr, scanned, handwritten, parse the document
envelope signature: esign, e sign, countersign, signer, signatory, nda, unsigned, to be signed
contract agreement: msa, sow, clause, redline, termination terms
space: wiki area, team wiki, intranet
component node: figma, layer, artboard, auto layout, ui kit
variable style token: design system, palette, typography, brand colors, brand colours
diagram board: whiteboard, sticky note, flowchart, mind map, mermaid, uml
publish entry: blog, cms, make live, goes live, unpublish, headless
asset media: thumbnail, hero image, banner image, featured image
`;
