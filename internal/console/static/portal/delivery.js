// One event, and what became of it at the customer's endpoints.

import { path, unlessMissing } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { poll } from '../lib/tasks.js';
import { jsonView } from '../ui/code.js';
import { adminButton } from '../ui/controls.js';
import { dialog } from '../ui/dialog.js';
import { mayChange, timeline } from '../ui/fate.js';
import { errorSlot, notice } from '../ui/notice.js';
import { to } from './addresses.js';
import { endpointURL, post, read, readAll } from './api.js';
import { destination, outcomeParts, plainAttempt } from './wording.js';

const REFRESH_MS = 1500;
// An event that is sent again keeps its old outcome until the endpoint's queue has read it from the log.
const AFTER_ACTION_MS = 10_000;
// The bus lists the endpoints that took the event first.
const MAX_ENDPOINTS = 100;

export const traceURL = (bus, position) => path`buses/${bus}/events/${position}/trace`;

/** Returns an outcome with its attempts, and `action` beside it. */
export const fateView = (fate, action) => [
  h('div.outcome', outcomeParts(fate.outcome), action),
  timeline({ ...fate, attempts: fate.attempts?.map(plainAttempt) }),
];

// Each is a label, a route below the endpoint's, and the body for an event's position.
const ACTIONS = new Map([
  ['deadlettered', ['Retry', 'deadletters/redrive', (position) => ({ positions: [position] })]],
  ['retrying', ['Retry now', 'retry', (position) => ({ position })]],
  ['delivered', ['Send again', 'resend', (position) => ({ position })]],
]);

/**
 * Opens a dialog with the event at a position, and its deliveries to the endpoint `id`, or without one to all. A failed
 * delivery outlasts the log, so it brings its `event` and `reason` along. `onActed` follows a retry.
 */
export function eventDialog({ bus, position, type, id, event, reason, onActed }, signal) {
  const [fates, body] = [h('div.deliveries', { 'aria-live': 'polite' }), h('div.stack')];
  const errors = errorSlot();
  const closed = new AbortController();
  let names;
  let actedAt = 0;

  const polling = poll({ signal: AbortSignal.any([signal, closed.signal]), interval: REFRESH_MS, report: errors.report }, async (run) => {
    names ??= new Map(id ? [] : (await readAll('subscriptions', run)).map((endpoint) => [endpoint.id, destination(endpoint)]));
    const trace = await unlessMissing(read(traceURL(bus, position), run, id ? { subscription: id } : { limit: MAX_ENDPOINTS }));
    const text = trace?.event ?? event;
    if (text && !body.firstChild) body.append(h('h3', 'The event'), jsonView(text));
    if (!trace) {
      patch(fates, withoutTrace());
      return false;
    }
    const sent = trace.subscriptions.filter(({ outcome }) => id || !['filtered', 'earlier'].includes(outcome));
    patch(fates, sent.length > 0 ? sent.map(fateItem) : h('p.muted', 'None of your endpoints took this event.'));
    return sent.some(mayChange) || Date.now() - actedAt < AFTER_ACTION_MS;
  });

  function withoutTrace() {
    if (actedAt) return notice('info', 'It is being retried. Its attempts show on the endpoint’s page.');
    if (!event) return notice('info', 'This event is no longer kept.');
    return h('section', h('div.outcome', outcomeParts('deadlettered'), action({ id, outcome: 'deadlettered' })), h('p.answer', reason));
  }

  const fateItem = (fate) => h('section', { 'data-key': fate.id },
    !id && h('a', { href: to.endpoint(fate.id) }, names.get(fate.id) ?? fate.id), fateView(fate, action(fate)));

  function action(fate) {
    if (!ACTIONS.has(fate.outcome)) return null;
    const [label, route, bodyFor] = ACTIONS.get(fate.outcome);
    // A toast would lie behind the dialog, so a refusal is shown in it.
    return adminButton(label, () => post(`${endpointURL(fate.id)}/${route}`, bodyFor(position)).then(acted, refusals.report), { symbol: 'replay' });
  }

  const refusals = errorSlot();
  function acted() {
    refusals.report(null);
    actedAt = Date.now();
    polling.soon();
    onActed?.();
  }

  dialog({ title: type ?? 'Event', wide: true, content: [errors.element, refusals.element, fates, body] })
    .addEventListener('close', () => closed.abort());
}
