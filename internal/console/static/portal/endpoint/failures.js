// The deliveries to an endpoint that were given up, which the bus calls dead letters.

import { h, patch } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { adminButton, pager } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { toast, toastWarning } from '../../ui/toast.js';
import { ask, endpointURL } from '../api.js';
import { eventDialog } from '../delivery.js';
import { plainReason } from '../wording.js';

// Each comes with its whole event, which may be a mebibyte.
const PAGE_SIZE = 25;
const COLUMNS = [['Failed', 'muted'], 'Event', ['Why', 'grow.optional'], ['', 'end']];

export const failedDeliveries = (n) => `${count(n)} failed ${n === 1 ? 'delivery' : 'deliveries'}`;

/** Returns the tab's panel, and `load(signal, status)`, as attemptsTab does. */
export function failuresTab({ id, bus }, refresh, signal) {
  const url = `${endpointURL(id)}/deadletters`;
  const list = h('div.list');
  const pages = pager(refresh);
  let loadedFor = null;

  async function retry(selection) {
    // This may take as long as the endpoint does.
    const { value: { redriven, remaining } } = await ask('POST', `${url}/redrive`, { body: JSON.stringify(selection), noTimeout: true });
    const begun = `Retrying ${failedDeliveries(redriven)}.`;
    if (remaining > 0) toastWarning(`${begun} ${count(remaining)} did not fit into the queue. Retry those once the endpoint takes events again.`);
    else toast(begun);
    if (!selection.positions) pages.reset();
    refresh();
  }

  const confirmAll = (total) => dialog({
    title: `Retry ${failedDeliveries(total)}?`,
    content: h('p', 'Each event is sent to your endpoint again. One that keeps failing comes back to this list.'),
    action: 'Retry all',
    submit: () => retry({}),
  });

  function row({ position, event, reason, time }) {
    const { id: eventID, type } = JSON.parse(event);
    const why = plainReason(reason);
    const open = h('button.row-link', { type: 'button', onclick: () => eventDialog({ bus, position, type, id, event, reason: why, onActed: refresh }, signal) }, type);
    return {
      key: position,
      cells: [timestamp(time), h('div.clip', open, h('span.aside.mono.optional', eventID)), h('span', why), adminButton('Retry', () => retry({ positions: [position] }))],
    };
  }

  async function load(run, { deadletters, deadlettered }) {
    const key = JSON.stringify([deadletters, deadlettered, pages.after()]);
    if (key === loadedFor) return;
    const { value, next } = await ask('GET', url, { signal: run, query: { after: pages.after(), limit: PAGE_SIZE } });
    if (value.length === 0 && pages.after()) {
      pages.reset(); // The last of this page was retried.
      refresh();
      return;
    }
    loadedFor = key;
    pages.update(next);
    patch(list, value.length > 0 ? [
      h('div.toolbar', h('span.spacer.muted', 'These are sent again only if you retry them. The oldest comes first.'),
        adminButton('Retry all', () => confirmAll(Math.max(deadletters, value.length)), { symbol: 'replay', kind: 'primary' })),
      table('Failed deliveries', COLUMNS, value.map(row)),
    ] : emptyState('check', 'No failed deliveries', 'An event that your endpoint rejects, or that runs out of retries, is kept here for up to 30 days.'));
  }
  return { panel: h('section.card', list, pages.element), load };
}
