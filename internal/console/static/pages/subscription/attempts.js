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
const COLUMNS = [['Time', 'muted'], 'Event', 'Result', ['Answer', 'grow'], ['Attempt', 'number.optional'], ['Took', 'number.optional']];

/** Returns the tab's panel, and `watch(signal)`, which keeps it fresh while it is shown. */
export function attemptsTab({ id, url, bus }) {
  const list = h('div.list');
  const errors = errorSlot();

  function row(attempt) {
    const { time, position } = attempt;
    const { result, duration, answer } = attemptParts(attempt);
    const link = h('a.row-link.mono', { href: href.events({ bus, position, subscription: id }) }, position);
    return { key: `${position} ${time}`, cells: [timestamp(time), link, result, answer, attempt.attempt, duration] };
  }

  const watch = (signal) => poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const attempts = await read(`${url}/attempts`, run, { limit: SHOWN });
    patch(list, attempts.length > 0 ? table('Attempts', COLUMNS, attempts.map(row))
      : emptyState('send', 'No recent attempts', 'Publish an event that passes the filter, and its delivery shows here. If events do come, the Diagnosis tab says what turns them away.', publishCommand(bus)));
  });
  return { panel: h('section.card', errors.element, list), watch };
}
