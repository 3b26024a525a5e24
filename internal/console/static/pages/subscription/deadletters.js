// A subscription's dead letters, to look at, redrive and delete.

import { request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, plural, sentence } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { poll } from '../../lib/tasks.js';
import { jsonView } from '../../ui/code.js';
import { button, pager } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { toast, toastWarning } from '../../ui/toast.js';

// Each comes with its whole event, which may be a mebibyte.
const PAGE_SIZE = 25;
const REFRESH_MS = 3000;

/** Returns the tab's panel, and `watch(signal)`, which keeps it fresh while it is shown. */
export function deadLettersTab({ id, url, bus, protocol, changed }) {
  const list = h('div.list');
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());
  let polling;
  let letters = [];
  let chosen = new Set();

  function choose(positions) {
    chosen = new Set(positions);
    const refused = protocol() === 'PULL' ? 'a worker rejects' : 'the sink refuses for good';
    patch(list, letters.length > 0 ? [toolbar(), letterTable()]
      : emptyState('inbox', 'No dead letters', `An event that ${refused}, or that runs out of retries, is kept here for 30 days.`));
  }

  function finish() {
    choose([]);
    pages.reset();
    polling.refresh();
    changed();
  }

  // In both, no list of positions means all of them. A redrive may take as long as the sink does.
  async function redrive(positions) {
    const { value } = await request('POST', `${url}/deadletters/redrive`, { body: JSON.stringify({ positions }), patient: true });
    const begun = `Redriving ${plural(value.redriven, 'dead letter')}.`;
    if (value.remaining > 0) {
      toastWarning(`${begun} ${count(value.remaining)} remaining: the subscription is not delivering fast enough for the room in its bus’s log, `
        + 'or the bus is stopping. Redrive again once it delivers.');
    } else {
      toast(begun);
    }
    finish();
  }

  function confirmDeletion(positions) {
    dialog({
      title: `Delete ${positions ? plural(positions.length, 'dead letter') : 'all dead letters'}?`,
      content: h('p', 'A deleted dead letter cannot be redriven. Its event can still be replayed while the log keeps it.'),
      action: 'Delete',
      kind: 'danger',
      async submit() {
        const { value } = await request('DELETE', `${url}/deadletters`, { query: { position: positions }, patient: true });
        toast(`Deleted ${plural(value.deleted, 'dead letter')}.`);
        finish();
      },
    });
  }

  function toolbar() {
    const positions = [...chosen];
    const disabled = positions.length === 0;
    return h('div.toolbar',
      button('Redrive selected', () => redrive(positions), { symbol: 'replay', disabled }),
      button('Delete selected', () => confirmDeletion(positions), { symbol: 'trash', disabled }),
      h('span.spacer.muted', !disabled && `${positions.length} selected`),
      button('Delete all', () => confirmDeletion(), { kind: 'quiet' }),
      button('Redrive all', () => redrive(), { kind: 'primary' }));
  }

  function checkbox(label, positions) {
    const checked = positions.every((position) => chosen.has(position));
    const onchange = () => choose(checked ? [...chosen].filter((position) => !positions.includes(position)) : [...chosen, ...positions]);
    return h('input', { type: 'checkbox', 'aria-label': label, checked, onchange });
  }

  function letterTable() {
    const all = checkbox('Select all on this page', letters.map(({ position }) => position));
    const columns = [[all, 'select'], 'Event', ['Reason', 'grow'], ['Attempts', 'number.optional'], ['Given up', 'muted.optional']];
    return table('Dead letters', columns, letters.map((letter) => {
      const event = JSON.parse(letter.event);
      return {
        key: letter.position,
        cells: [
          checkbox(`Select ${letter.position}`, [letter.position]),
          h('div.clip', h('button.row-link', { type: 'button', onclick: () => inspect(letter) }, event.type), h('span.aside.mono', event.id)),
          h('span', sentence(letter.reason)),
          letter.attempts,
          timestamp(letter.time),
        ],
      };
    }));
  }

  function inspect({ position, reason, event }) {
    dialog({
      title: `Dead letter ${position}`,
      wide: true,
      content: [h('p', sentence(reason)), jsonView(event), h('p', h('a', { href: href.events({ bus, position, subscription: id }) }, 'See its trace'))],
      action: 'Redrive',
      submit: () => redrive([position]),
    });
  }

  function watch(signal) {
    polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
      const { value, next } = await request('GET', `${url}/deadletters`, { signal: run, query: { after: pages.after(), limit: PAGE_SIZE } });
      letters = value;
      choose(letters.map(({ position }) => position).filter((position) => chosen.has(position)));
      pages.update(next);
    });
  }
  return { panel: h('section.card', errors.element, list, pages.element), watch };
}
