// A subscription's recent attempts.

import { read } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { href } from '../../lib/routes.js';
import { poll } from '../../lib/tasks.js';
import { publishCommand } from '../../ui/firststeps.js';
import { attemptParts } from '../../ui/health.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';

const SHOWN = 50;
const REFRESH_MS = 2000;

// Only a webhook answers. The attempt of a pull subscription is a lease, which lasts for as long as its worker likes.
const columns = (protocol) => [['Time', 'muted'], 'Event', 'Result', [protocol === 'HTTP' ? 'Answer' : 'Detail', 'grow'],
  ['Attempt', 'number.optional'], [protocol === 'PULL' ? 'Held for' : 'Took', 'number.optional']];

/** Returns the tab's panel, and `watch(signal)`, which keeps it fresh while it is shown. */
export function attemptsTab({ id, url, bus, protocol }) {
  const list = h('div.list');
  const errors = errorSlot();

  function row(attempt) {
    const { time, position } = attempt;
    const { result, duration, answer } = attemptParts(attempt);
    const link = h('a.row-link.mono', { href: href.events({ bus, position, subscription: id }) }, position);
    return { key: `${position} ${time}`, cells: [timestamp(time), link, result, answer, attempt.attempt, duration] };
  }

  function nothing() {
    const when = protocol() === 'PULL' ? 'An event shows here once a worker has settled it, or its lease has run out. If the backlog stays empty while events come'
      : 'Publish an event that passes the filter, and its delivery shows here. If events do come';
    return emptyState('send', 'No recent attempts', `${when}, the Diagnosis tab says what turns them away.`, publishCommand(bus));
  }

  const watch = (signal) => poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const attempts = await read(`${url}/attempts`, run, { limit: SHOWN });
    patch(list, attempts.length > 0 ? table('Attempts', columns(protocol()), attempts.map(row)) : nothing());
  });
  return { panel: h('section.card', errors.element, list), watch };
}
