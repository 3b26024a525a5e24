// What became of an event in one subscription, and what can be done about it.

import { path, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { fromNow, sentence } from '../lib/format.js';
import { href } from '../lib/routes.js';
import { seesBus } from '../lib/session.js';
import { adminButton } from './controls.js';
import { dialog } from './dialog.js';
import { attemptParts } from './health.js';
import { timestamp } from './layout.js';
import { notice } from './notice.js';
import { toast } from './toast.js';

const WAITING = new Set(['pending', 'retrying', 'delayed']);

export const waits = ({ outcome }) => WAITING.has(outcome);

/** Says whether a fate may still change. "Settled" does once its attempt has been recorded. */
export const mayChange = (fate) => waits(fate) || fate.outcome === 'settled';

export const dueTime = (time) => (new Date(time) > Date.now() ? timestamp(time, fromNow) : 'due now');

/** Returns a fate's attempts, and the time of the next. */
export const timeline = ({ attempts, nextattempt }) => [
  attempts?.length > 0 && h('ol.timeline', attempts.map(attemptItem)),
  nextattempt && h('p.hint', 'Next attempt: ', dueTime(nextattempt)),
];

function attemptItem(attempt) {
  const { result, duration, answer } = attemptParts(attempt);
  return h('li', h('span.muted', `#${attempt.attempt}`), timestamp(attempt.time), result, h('span.muted', duration), answer);
}

/** Returns a table's cell that names an event and links to its trace. One that has left the log has only its position. */
export function eventCell({ position, eventid, eventtype }, bus, subscription) {
  const address = href.events({ bus, position, subscription });
  if (!seesBus(bus)) return h('div.clip', eventtype, h('span.aside.mono', eventid ?? position));
  return eventid ? h('div.clip', h('a.row-link', { href: address }, eventtype), h('span.aside.mono', eventid))
    : h('a.row-link.mono', { href: address }, position);
}

/** Returns the button that tries a waiting event now, or without a position all that wait for a retry. */
export const retryButton = (id, position, onDone) => adminButton(position ? 'Retry now' : 'Retry all now', async () => {
  await request('POST', path`subscriptions/${id}/retry`, { body: JSON.stringify({ position }) });
  toast(position ? 'Trying it now.' : 'Trying them now.');
  onDone();
}, { symbol: 'replay' });

/** Returns the button that sends an event to a subscription again. It asks first if the filter turns the event away, or it still waits. */
export function resendButton(id, position, onDone) {
  async function resend(force) {
    await request('POST', path`subscriptions/${id}/resend`, { body: JSON.stringify({ position, force }) });
    toast('Resending to ', h('b', id), '.');
    onDone();
  }
  return adminButton('Resend', () => resend().catch((error) => {
    if (!error.errors?.some(({ pointer }) => pointer === '/force')) throw error;
    dialog({
      title: 'Send it all the same?',
      content: [h('p', 'The receiver of ', h('b', id), ' may not expect this event.'), notice('warn', `${sentence(error.message)}.`)],
      action: 'Send it anyway',
      submit: () => resend(true),
    });
  }), { symbol: 'send' });
}
