// An endpoint's recent attempts.

import { h, patch } from '../../lib/dom.js';
import { segments } from '../../ui/controls.js';
import { attemptParts } from '../../ui/health.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { endpointURL, read } from '../api.js';
import { eventDialog } from '../delivery.js';
import { plainAttempt } from '../wording.js';

const SHOWN = 50;
const COLUMNS = [['Time', 'muted'], 'Event', 'Result', ['Answer', 'grow.optional'], ['Took', 'number.optional']];

/** Returns the tab's panel, and `load(signal)`, which the page calls while the tab is shown. `refresh` has it called now. */
export function attemptsTab({ id, bus }, refresh, signal) {
  const list = h('div.list');
  let outcome = '';

  function row(attempt) {
    const { time, position, eventid, eventtype: type } = attempt;
    const { result, duration, answer } = attemptParts(plainAttempt(attempt));
    const open = h('button.row-link', { type: 'button', onclick: () => eventDialog({ bus, position, type, id, onActed: refresh }, signal) }, type ?? 'An old event');
    return { key: `${position} ${time}`, cells: [timestamp(time), h('div.clip', open, h('span.aside.mono.optional', eventid)), result, answer, duration] };
  }

  async function load(run) {
    const attempts = await read(`${endpointURL(id)}/attempts`, run, { outcome, limit: SHOWN });
    list.ariaBusy = null;
    const nothing = outcome ? emptyState('check', 'No recent failures', 'None of the recent attempts failed.')
      : emptyState('send', 'No recent attempts', 'Each request to your endpoint shows here, with its answer.');
    patch(list, attempts.length > 0 ? table('Attempts', COLUMNS, attempts.map(row)) : nothing,
      attempts.length === SHOWN && h('p.pager', h('span', `These are the newest ${SHOWN}.`)));
  }

  const choice = segments('Outcome', [['', 'All'], ['failed', 'Failures']], outcome, (chosen) => {
    outcome = chosen;
    list.ariaBusy = 'true'; // Its rows belong to the last choice.
    refresh();
  });
  return { panel: h('section.card', h('div.toolbar', choice), list), load };
}
