// The events that wait for a subscription, and why.

import { request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { poll } from '../../lib/tasks.js';
import { pager } from '../../ui/controls.js';
import { dueTime, eventCell, retryButton } from '../../ui/fate.js';
import { outcomeBadge } from '../../ui/health.js';
import { emptyState, figure, table } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';

const PAGE_SIZE = 50;
const REFRESH_MS = 2000;
const COLUMNS = ['Event', ['State', 'optional'], ['Why it waits', 'wrap'], ['Attempts', 'number.optional'], ['Next attempt', 'muted.optional'], ['', 'end']];

/** Returns the tab's panel, and `watch(signal)`, which keeps it fresh while it is shown. */
export function backlogTab({ id, url, bus, status, changed }) {
  const list = h('div.list');
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());
  let polling;

  function retried() {
    pages.reset();
    polling.refresh();
    changed();
  }

  function draw(events) {
    const paused = status().state === 'paused';
    const mayRetry = ({ outcome }) => outcome === 'retrying' && !paused;
    const row = (event) => ({
      key: event.position,
      cells: [
        eventCell(event, bus, id), outcomeBadge(event.outcome), h('span', event.summary), figure(event.attempts),
        event.nextattempt && dueTime(event.nextattempt), mayRetry(event) && retryButton(id, event.position, retried),
      ],
    });
    // Retries go last, and so may all be on a later page.
    const retries = !paused && (events.some(mayRetry) || status().failures > 0);
    patch(list,
      h('div.toolbar', h('span.spacer.muted', paused ? 'Nothing is sent until the subscription is resumed.' : 'The next to go comes first.'),
        retries && retryButton(id, undefined, retried)),
      table('Backlog', COLUMNS, events.map(row)));
  }

  function watch(signal) {
    polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
      const { value, next } = await request('GET', `${url}/backlog`, { signal: run, query: { after: pages.after(), limit: PAGE_SIZE } });
      if (value.length > 0) draw(value);
      else patch(list, emptyState('inbox', pages.after() ? 'Nothing more waits' : 'Nothing waits', 'An event shows here while it is queued, delayed, being sent or waiting for a retry.'));
      pages.update(next);
    });
  }
  return { panel: h('section.card.backlog', errors.element, list, pages.element), watch };
}
