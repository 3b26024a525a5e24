// Shows what a filter made of recent events: how many matched, and which clauses turned the others away.

import { h } from '../lib/dom.js';
import { count, plural, sentence } from '../lib/format.js';
import { notice } from './notice.js';

/** How many of the newest events a filter is tried on. */
export const LAST = 1000;

export const matchShare = ({ count: matched, scanned }) => [
  h('div.readout', h('strong', count(matched)), h('span', ` of ${plural(scanned, 'event')} matched`)),
  h('progress', { value: matched, max: scanned, 'aria-label': 'Share that matched' }),
];

export const warningNotices = (warnings) => warnings.map(({ pointer, detail }) => notice('warn', sentence(detail), ' ', h('code.muted', pointer)));

/** Returns the clauses that turned events away. `link(position)` gives the address of an example's event. */
export function reasonList({ reasons, unexplained }, link) {
  const item = ({ pointer, clause, count: events, example, position }) => h('li',
    h('b.figure', count(events)),
    h('div', h('code', clause), ' ', h('span.muted', pointer), h('p', h('a', { href: link(position) }, 'For example'), ': ', example)));
  return [
    reasons.length > 0 && h('section.reasons', h('h3', 'Turned away by'), h('ol', reasons.map(item))),
    unexplained > 0 && h('p.muted', `These counts leave out the oldest ${plural(unexplained, 'event')} that did not match, since explaining has a limit.`),
  ];
}
