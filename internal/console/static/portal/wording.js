// Says in a customer's words what the bus says in an operator's.

import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { may, SYSTEM_BUS } from '../lib/session.js';
import { badge } from '../ui/health.js';

// The bus's remedies for these name flags and fields, which are not the customer's to set. Only the text tells them apart,
// so wording_test.go provokes each one from a real bus.
const REWORDED = [
  [/loopback or private address|cloud metadata address/, 'This address is private, so events cannot be sent there. Use a URL that can be reached from the public internet.'],
  [/not an absolute http/, 'Enter a whole URL, such as https://example.com/webhooks.'],
  [/cannot hold a user name or password/, 'A URL cannot hold a user name or password. Verify each request’s signature instead.'],
  [/^\*+ keeps nothing when the origin/, 'This endpoint has credentials that cannot move to another host. Add a new endpoint for the new URL.'],
  [/^the tenant \S+ has (\d+) subscriptions/, 'You have reached the limit on endpoints, which is $1. Delete one to add another.'],
  [/^the filter of \S+ turns the event away/, 'This endpoint no longer takes such events. Edit it first.'],
  [/^the event is still \w+ for/, 'This event already waits to be sent to that endpoint.'],
  [/^no event at \S+ waits/, 'This event no longer waits for a retry.'],
  [/needs the scope publish as well/, 'This endpoint’s answers become events, and this link does not allow that change or test.'],
];

/** Rewords one of the bus's own sentences. What follows a sink's status is that sink's answer, and stays as it is. */
export function plainText(text) {
  const [, own, answer] = text.match(/^(.*?(?:sink answered \d+|$))(.*)$/s);
  for (const [pattern, plain] of REWORDED) {
    const match = own.match(pattern);
    if (match) return plain.replace('$1', match[1]);
  }
  // A word next to a dot, a slash or a hyphen is part of a name or an address.
  return sentence(own.replace(/(?<=^|\s)(sink|subscription)(?=s?(?:[\s,;']|$))/g, 'endpoint').replace('dead letter', 'failed event')) + answer;
}

/** Says why a delivery failed, without the bus's account of why it gave up. */
export const plainReason = (reason) => plainText(reason.replace(/^(the status is final|(out of attempts|not delivered within maxage) \([^)]*\)): /, ''));

export function plainRefusal({ status, message, errors }, url) {
  if (status === 0) return 'The server does not answer. Check your connection.';
  if (status === 401) return 'This link has expired or was revoked.';
  if (status === 403 && !may('admin')) return 'This link lets you look, but not make changes.';
  if (status === 409 && url.endsWith('/rotate')) return 'Too many old secrets still sign. Choose “Retire the old secrets” first, or wait until one expires.';
  if (status === 409 && url.endsWith('/redrive')) return 'Failed deliveries are already being retried. Try again when that has ended.';
  if (status === 412) return 'Someone else changed this endpoint in the same moment, so nothing was saved. Try again.';
  if (status === 429) return 'That was too many requests in a short time. Wait a minute, and try again.';
  return plainText(errors[0]?.detail ?? message);
}

export const busName = (bus) => (bus === SYSTEM_BUS ? 'Notices about your endpoints' : bus);

export const isWebhook = ({ protocol }) => protocol === 'HTTP';

/** Returns where an endpoint's events go. One that was made through the API may have no URL. */
export const destination = ({ sink }) => sink ?? 'Fetched by your own program';

export function healthBadge({ state, failures, deadletters }) {
  if (state === 'paused') return badge('neutral', 'Paused');
  if (state === 'stalled') return badge('warn', 'Delayed');
  if (state === 'throttled') return badge('warn', 'Slowed down');
  if (state === 'down' || failures > 0) return badge('bad', 'Failing');
  return deadletters > 0 ? badge('warn', 'Needs attention') : badge('good', 'Active');
}

const OUTCOMES = new Map([
  ['delivered', ['good', 'Delivered', 'Your endpoint accepted it.']],
  ['deadlettered', ['bad', 'Failed', 'It is not tried again until you retry it.']],
  ['retrying', ['warn', 'Retrying', 'It will be tried again.']],
  ['pending', ['info', 'Waiting', 'It waits to be sent.']],
  ['delayed', ['info', 'Scheduled', 'It will be sent at a set time.']],
  ['dropped', ['neutral', 'Skipped', 'This endpoint’s settings leave it out.']],
  ['filtered', ['neutral', 'Not sent', 'This endpoint does not take such events.']],
  ['earlier', ['neutral', 'Not sent', 'It came before this endpoint was added.']],
  ['settled', ['neutral', 'Finished', 'It no longer waits, and there is no record of how it ended.']],
]);

/** Returns a badge and a sentence for what became of an event at one endpoint. */
export function outcomeParts(outcome) {
  const [tone, word, meaning] = OUTCOMES.get(outcome);
  return [badge(tone, word), h('span', meaning)];
}

export const plainAttempt = (attempt) => ({ ...attempt, error: attempt.error && plainText(attempt.error) });
