// Dead letters in groups, by why they were given up.

import { h } from '../../../lib/dom.js';
import { count, sentence } from '../../../lib/format.js';
import { adminButton } from '../../../ui/controls.js';
import { table, timestamp } from '../../../ui/layout.js';

const CAUSES = new Map([
  ['response', 'Failing answer'],
  ['timeout', 'Timeout'],
  ['connection', 'No connection'],
  ['credential', 'No token'],
  ['transformer', 'Transformer failed'],
  ['worker', 'Refused by a worker'],
  ['lease', 'Lease ran out'],
  ['evicted', 'No room'],
  ['other', 'Other'],
]);

export const causeName = ({ cause, status }) => (status ? `HTTP ${status}` : CAUSES.get(cause) ?? cause);

/** Returns the table of groups. `isChosen`, `choose`, `redrive` and `remove` each take a group. */
export function causeTable(groups, { isChosen, choose, redrive, remove }) {
  const columns = ['Cause', ['Count', 'number'], ['Newest reason', 'grow.optional'], ['First', 'muted.optional'], ['Last', 'muted.optional'], ['', 'end']];
  return table('Causes', columns, groups.map((group) => ({
    key: `${group.cause} ${group.status}`,
    current: isChosen(group),
    cells: [
      h('button.row-link', { type: 'button', 'aria-pressed': isChosen(group), onclick: () => choose(group) }, causeName(group)),
      count(group.count),
      h('span', sentence(group.reason ?? '')),
      timestamp(group.first),
      timestamp(group.last),
      [adminButton('Redrive', () => redrive(group)), adminButton('Delete', () => remove(group))],
    ],
  })));
}
