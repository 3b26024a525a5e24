// How subscriptions, attempts and outcomes are named and coloured.

import { h } from '../lib/dom.js';
import { count, fromNow, milliseconds, plural, sentence } from '../lib/format.js';
import { href } from '../lib/routes.js';
import { labelLinks, tenantLink } from './labels.js';
import { figure, table } from './layout.js';

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

const LABELS_IN_A_ROW = 2;
// A worker that is busy, or polls without waiting, is between two requests for a while.
const WORKER_PAUSE_MS = 60_000;

/** Says whether a pull subscription has events that no worker holds or asks for. The bus calls that active. */
export function unattended({ state, backlog, pull }) {
  if (!pull || state !== 'active' || backlog <= pull.leased || pull.waiting > 0) return false;
  return !pull.lastreceive || Date.now() - new Date(pull.lastreceive) > WORKER_PAUSE_MS;
}

/** Says when a worker last asked for the events of a pull subscription. */
export function lastAsked({ waiting, lastreceive }) {
  if (waiting > 0) return 'a worker is asking';
  return lastreceive ? `a worker last asked ${fromNow(lastreceive)}` : 'no worker has ever asked';
}

/** Says whether events have ended in a subscription, and every one of them as a dead letter or a loss. */
export const deliversNothing = ({ delivered, dropped, deadlettered, lost }) => delivered + dropped === 0 && (deadlettered > 0 || Boolean(lost));

// The bus calls a subscription active for as long as it tries to send, whatever comes of that.
const active = (condition) => (status) => status.state === 'active' && Boolean(condition(status));

// From the worst to the best.
const HEALTH = [
  { text: 'Stalled', tone: 'bad', applies: ({ state }) => state === 'stalled' },
  { text: 'Down', tone: 'bad', applies: ({ state }) => state === 'down' },
  { text: 'Damaged', tone: 'bad', applies: ({ damage }) => Boolean(damage) },
  { text: 'Not delivering', tone: 'bad', applies: active(deliversNothing) },
  { text: 'Throttled', tone: 'warn', applies: ({ state }) => state === 'throttled' },
  { text: 'Unattended', tone: 'warn', applies: unattended },
  { text: 'Failing', tone: 'warn', applies: active(({ failures }) => failures > 0) },
  { text: 'Dead letters', tone: 'warn', applies: active(({ deadletters }) => deadletters > 0) },
  { text: 'Lost events', tone: 'warn', applies: active(({ lost }) => lost) },
  { text: 'Filter errors', tone: 'warn', applies: active(({ filtererrors }) => filtererrors) },
  { text: 'Paused', tone: 'neutral', applies: ({ state }) => state === 'paused' },
  { text: 'Active', tone: 'good', applies: () => true },
];

const rank = (status) => HEALTH.findIndex(({ applies }) => applies(status));

export const worstFirst = (a, b) => rank(a) - rank(b) || b.deadletters - a.deadletters || b.backlog - a.backlog;

export function healthBadge(status) {
  const { tone, text } = HEALTH[rank(status)];
  return badge(tone, text);
}

function trouble(status) {
  const { state, failures, backlog, deadletters, lost, lasterror, damage, reason, filtererrors } = status;
  const error = failures > 0 && state !== 'paused' && lasterror?.detail;
  // With no event to try it with, the sink may have been mended long ago.
  if (error && state === 'down' && backlog === 0) return `Nothing waits. Last error: ${error}`;
  if (error || damage || reason) return sentence(error || damage || reason);
  if (lasterror && (deadletters > 0 || deliversNothing(status))) return sentence(lasterror.detail);
  if (lost) return `${plural(lost.count, 'event')} lost to a storage limit or damage`;
  // A filter's error starts with a path, in which case counts.
  return filtererrors?.last.detail;
}

function remark(status) {
  const { pull } = status;
  if (!pull) return trouble(status);
  const workers = [lastAsked(pull), pull.leased > 0 && `${count(pull.leased)} leased`, pull.waiting > 0 && `${count(pull.waiting)} waiting`];
  // The cell is cut short, so what explains the badge comes first.
  const parts = unattended(status) ? [...workers, trouble(status)] : [trouble(status), ...workers];
  return `Pull: ${parts.filter(Boolean).join(' · ')}`;
}

/**
 * Returns the table of subscriptions' statuses. `brief` leaves out what a card has no room for, and
 * `labelAddress("KEY=VALUE")` says where a click on a label leads.
 */
export function statusTable(statuses, { brief, labelAddress } = {}) {
  const about = ({ tenant, description, labels }) => (tenant || (!brief && (description || labels))) && h('div.about', tenantLink(tenant),
    !brief && labelLinks(labels, { address: labelAddress, most: LABELS_IN_A_ROW }), description && h('span.clip.hint', { title: description }, description));
  const columns = [
    ['Subscription', (s) => [h('div.clip.name', h('a.row-link', { href: href.subscription(s.id) }, s.id)), about(s)]],
    [['Health', 'grow'], (s) => [healthBadge(s), h('span.aside.optional', remark(s))]],
    !brief && [['Bus', 'optional.muted'], (s) => s.bus],
    !brief && [['Matched', 'number.optional'], (s) => figure(s.matched)],
    [['Delivered', 'number.optional'], (s) => figure(s.delivered)],
    [['Backlog', 'number'], (s) => figure(s.backlog)],
    [['Dead letters', 'number.optional'], (s) => figure(s.deadletters, 'bad')],
  ].filter(Boolean);
  return table('Subscriptions', columns.map(([column]) => column),
    statuses.map((status) => ({ key: status.id, cells: columns.map(([, cell]) => cell(status)) })));
}

const OUTCOMES = new Map([
  ['delivered', ['good', 'Delivered']],
  ['failed', ['bad', 'Failed']],
  ['dropped', ['neutral', 'Dropped']],
  ['pending', ['info', 'Pending']],
  ['retrying', ['warn', 'Retrying']],
  ['delayed', ['info', 'Delayed']],
  ['deadlettered', ['bad', 'Dead letter']],
  ['settled', ['neutral', 'Settled']],
  ['filtered', ['neutral', 'Filtered out']],
  ['earlier', ['neutral', 'Before its start']],
]);

export const outcomeBadge = (outcome) => badge(...(OUTCOMES.get(outcome) ?? ['neutral', outcome]));

/** Returns what is shown of an attempt, wherever it is listed. */
export function attemptParts({ outcome, status, durationms, error, excerpt }) {
  return {
    result: status ? badge(outcome === 'delivered' ? 'good' : 'bad', `HTTP ${status}`) : outcomeBadge(outcome),
    duration: milliseconds(durationms),
    // A sink may answer 200 and the attempt still fail, as it does when the reply cannot be published.
    answer: h('span.answer', [error, excerpt].filter(Boolean).join(' · ')),
  };
}
