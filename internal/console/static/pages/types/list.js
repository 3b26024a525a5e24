// Lists the types that are declared for a bus, or that it has lately seen.

import { h, patch } from '../../lib/dom.js';
import { listTypes } from '../../lib/eventtypes.js';
import { fromNow } from '../../lib/format.js';
import { href, remember } from '../../lib/routes.js';
import { homeBus, SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { busAdminButton, busPicker, pager } from '../../ui/controls.js';
import { publishCommand } from '../../ui/firststeps.js';
import { emptyState, figure, pageHeader, table, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { declareDialog } from './form.js';
import { declaredBadge, validationOf } from './wording.js';

const PAGE_SIZE = 50;
// Each type comes with its schema and its example, so this list is read less often than the others.
const REFRESH_MS = 5000;
const COLUMNS = ['Type', ['Known as', 'grow'], ['Validation', 'optional'], ['Last seen', 'optional.muted'], ['Violations', 'number']];

export function typesPage({ query }, signal) {
  let bus = query.bus || homeBus();
  const list = h('div.list');
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const { value, next } = await listTypes(bus, { after: pages.after(), limit: PAGE_SIZE }, run);
    patch(list, value.length > 0 ? table('Types', COLUMNS, value.map(row))
      : emptyState('types', 'No types yet', bus === SYSTEM_BUS ? 'A type shows here once the bus has made an event of it.'
        : 'A type shows here once you declare it, or publish an event of it:', publishCommand(bus)));
    pages.update(next);
  });

  const row = (one) => ({
    key: one.type,
    cells: [
      h('div.clip.type', h('a.row-link', { href: href.type(bus, one.type) }, one.type)),
      [declaredBadge(one), h('span.aside.optional', one.description)],
      h(one.validation && one.validation !== 'off' ? 'span' : 'span.muted', validationOf(one).title),
      one.lastseen ? timestamp(one.lastseen, fromNow) : 'not lately',
      figure(one.violations, 'bad'),
    ],
  });

  function chooseBus(name) {
    bus = name;
    remember(href.types(bus));
    patch(list);
    offerToDeclare();
    pages.reset();
    polling.refresh();
  }

  const declare = () => declareDialog(bus, null, (type) => { location.hash = href.type(bus, type); });
  const declareButton = busAdminButton('Declare a type', declare, { symbol: 'plus', kind: 'primary' });
  function offerToDeclare() {
    if (declareButton) declareButton.hidden = bus === SYSTEM_BUS;
  }

  offerToDeclare();
  return h('div.page',
    pageHeader('Types', 'The kinds of event that a bus has lately seen, and those that are declared for it.',
      busPicker({ current: bus, signal }, chooseBus), declareButton),
    errors.element,
    h('section.card.types', list, pages.element));
}
