// A subscription's recent attempts.

import { read } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { poll } from '../../lib/tasks.js';
import { segments } from '../../ui/controls.js';
import { eventCell } from '../../ui/fate.js';
import { publishCommand } from '../../ui/firststeps.js';
import { attemptParts } from '../../ui/health.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';

const SHOWN = 50;
const REFRESH_MS = 2000;
const OUTCOMES = [['', 'All'], ['failed', 'Failures']];

// Only a webhook answers. The attempt of a pull subscription is a lease, which lasts for as long as its worker likes.
const columns = (protocol) => [['Time', 'muted.optional'], 'Event', 'Result', [protocol === 'HTTP' ? 'Answer' : 'Detail', 'grow'],
  ['Attempt', 'number.optional'], [protocol === 'PULL' ? 'Held for' : 'Took', 'number.optional']];

/** Returns the tab's panel, its part of the address as `view`, and `watch(signal)`, which keeps it fresh while it is shown. */
export function attemptsTab({ id, url, bus, protocol, viewChanged }, query) {
  const view = { outcome: query.outcome === 'failed' ? 'failed' : '' };
  const list = h('div.list');
  const errors = errorSlot();
  let polling;

  function row(attempt) {
    const { time, position } = attempt;
    const { result, duration, answer } = attemptParts(attempt);
    return { key: `${position} ${time}`, cells: [timestamp(time), eventCell(attempt, bus, id), result, answer, attempt.attempt, duration] };
  }

  function nothing() {
    if (view.outcome) return emptyState('check', 'No recent failures', 'None of the attempts that the bus still has on record failed.');
    const when = protocol() === 'PULL' ? 'An event shows here once a worker has settled it, or its lease has run out. If the backlog stays empty while events come'
      : 'Once an event passes the filter, its delivery shows here. If events do come';
    return emptyState('send', 'No recent attempts', `${when}, the Diagnosis tab says what turns them away.`, publishCommand(bus));
  }

  function watch(signal) {
    polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
      const attempts = await read(`${url}/attempts`, run, { ...view, limit: SHOWN });
      patch(list, attempts.length > 0 ? table('Attempts', columns(protocol()), attempts.map(row)) : nothing());
    });
  }

  function narrow(outcome) {
    view.outcome = outcome;
    viewChanged();
    polling.refresh();
  }
  return { panel: h('section.card', h('div.toolbar', segments('Outcome', OUTCOMES, view.outcome, narrow)), errors.element, list), view, watch };
}
