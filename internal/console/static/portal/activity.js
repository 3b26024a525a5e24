// The customer's events, newest first.

import { path } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { get } from '../lib/json.js';
import { remember } from '../lib/routes.js';
import { latest } from '../lib/tasks.js';
import { button, select } from '../ui/controls.js';
import { emptyState, pageHeader, table, timestamp } from '../ui/layout.js';
import { errorSlot } from '../ui/notice.js';
import { to } from './addresses.js';
import { ask, eventTypes } from './api.js';
import { busChoice, chosenBus, noBusPage } from './buses.js';
import { eventDialog } from './delivery.js';

const PAGE_SIZE = 25;
// One customer's events may be few among many, and a request searches only for a while. After this many the user is asked.
const REQUESTS_AT_ONCE = 5;
const PREVIEW_LENGTH = 200;
const COLUMNS = [['Time', 'muted'], 'Event', ['Data', 'grow.optional']];

// A search of the log costs more than other requests, so this page reads it only when it is asked to.
export function activityPage({ query }, signal) {
  const view = { bus: chosenBus(query), type: query.type ?? '' };
  if (!view.bus) return noBusPage('Events');
  const list = h('div.list');
  const [errors, typeErrors] = [errorSlot(), errorSlot()];
  const nextSearch = latest(signal);
  let rows = [];
  let older = null;

  function row({ position, acceptedat, event }) {
    const { id, type } = JSON.parse(event);
    const open = h('button.row-link', { type: 'button', onclick: () => eventDialog({ bus: view.bus, position, type }, signal) }, type);
    return { key: position, cells: [timestamp(acceptedat), h('div.clip', open, h('span.aside.mono.optional', id)), h('span.answer', get(event, 'data').slice(0, PREVIEW_LENGTH))] };
  }

  async function search(after) {
    const run = nextSearch();
    const found = [];
    let cursor = after;
    for (let i = 0; i < REQUESTS_AT_ONCE && found.length < PAGE_SIZE && (cursor || i === 0); i++) {
      const { value, next } = await ask('GET', path`buses/${view.bus}/events`,
        { signal: run, query: { type: view.type, order: 'newest', after: cursor, limit: PAGE_SIZE - found.length } });
      found.push(...value);
      cursor = next;
    }
    [rows, older] = [[...(after ? rows : []), ...found], cursor];
    errors.report(null);
    patch(list, rows.length > 0 ? table('Events', COLUMNS, rows.map(row)) : nothing(), older && h('div.pager', button('Show older events', () => search(older))));
  }

  const nothing = () => (older ? emptyState('search', 'None among the newest', 'You can look further back.')
    : emptyState('events', view.type ? 'No events of this type' : 'No events yet', 'An event shows here for as long as it is kept, whether or not an endpoint takes it.'));

  const reportTo = (slot) => (error) => error.name !== 'AbortError' && slot.report(error);
  const refresh = () => search(null).catch(reportTo(errors));
  const typeChoice = select('Event type', [['', 'All event types'], ...(view.type ? [[view.type, view.type]] : [])], view.type, (type) => {
    view.type = type;
    remember(to.activity(view));
    refresh();
  });

  refresh();
  eventTypes(view.bus, signal).then((types) => {
    typeChoice.append(...types.filter(({ type }) => type !== query.type).map(({ type }) => h('option', { value: type }, type)));
  }, reportTo(typeErrors));

  return h('div.page',
    pageHeader('Events', 'Choose an event to see what it holds, and which endpoints got it.', busChoice(view.bus, (bus) => { location.hash = to.activity({ bus }); })),
    errors.element,
    typeErrors.element,
    h('section.card', h('div.toolbar', typeChoice, h('span.spacer'), button('Refresh', refresh, { symbol: 'replay' })), list));
}
