// One event type: its declaration, its example and the last event that did not fit its schema.

import { h, patch } from '../../lib/dom.js';
import { readType, typeURL } from '../../lib/eventtypes.js';
import { fromNow } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { homeBus, SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { jsonView } from '../../ui/code.js';
import { busAdminButton, linkButton } from '../../ui/controls.js';
import { warningNotices } from '../../ui/diagnosis.js';
import { busLink, itemFrame } from '../../ui/item.js';
import { card, figure, tiles, timestamp } from '../../ui/layout.js';
import { notice } from '../../ui/notice.js';
import { declareDialog } from './form.js';
import { declaredBadge, validationOf } from './wording.js';

const REFRESH_MS = 3000;

export function typePage({ id: type, query }, signal) {
  const bus = query.bus || homeBus();
  const frame = itemFrame({ noun: 'type', name: type, list: href.types(bus) }, signal);
  const schema = jsonCard('Schema', bus === SYSTEM_BUS ? 'System events have none.'
    : 'None. Declare one to have events checked, and filters that read a path it rules out warned of.');
  const example = jsonCard('Example', 'None yet. Publish an event of this type, or give its schema examples.');
  const documents = h('div.beside', { hidden: true }, schema.element, example.element);

  const polling = poll({ signal, interval: REFRESH_MS, report: frame.report }, async (run) => {
    const known = await readType(bus, type, run);
    patch(frame.health, declaredBadge(known));
    patch(frame.facts, h('span', 'On the bus ', busLink(bus)));
    patch(frame.actions, actionButtons(known));
    patch(frame.summary,
      known.description && h('p.description', known.description),
      warningNotices(known.warnings ?? []),
      known.lastviolation && violationNotice(bus, known.lastviolation),
      typeTiles(known));
    schema.show(known.schema);
    example.show(known.example);
    documents.hidden = false;
  });

  const edit = async () => declareDialog(bus, await readType(bus, type, signal), polling.refresh);
  const confirmDeletion = () => frame.confirmDeletion(typeURL(bus, type),
    ['The description and the schema of ', h('b', type), ' go for good. Its events are still accepted, and no longer checked.'], 'declaration');

  const actionButtons = (known) => [
    known.example && linkButton('Try in the playground', href.playground({ bus, type }), { symbol: 'filter' }),
    linkButton('See its events', href.events({ bus, field: 'type', q: type }), { symbol: 'events' }),
    known.declared ? busAdminButton('Edit', edit, { symbol: 'edit' }) : bus !== SYSTEM_BUS && busAdminButton('Declare', edit, { symbol: 'plus', kind: 'primary' }),
    known.declared && busAdminButton('Delete the declaration', confirmDeletion, { symbol: 'trash' }),
  ];

  return h('div.page', frame.elements, documents);
}

// Large JSON is slow to colour, so `show(json)` draws it only when it has changed.
function jsonCard(title, absence) {
  const body = h('div.card-body');
  let shown = null;
  function show(json) {
    if (json !== shown) patch(body, json ? jsonView(json) : h('p', absence));
    shown = json;
  }
  return { element: card(title, null, body), show };
}

function violationNotice(bus, { time, source, id, pointer, detail, rejected }) {
  // A rejected event is not in the log, so there is nothing to link to.
  const event = rejected ? h('code', id) : h('a', { href: href.events({ bus, field: 'id', q: id }) }, id);
  return notice(rejected ? 'bad' : 'warn',
    h('p', h('b', `The last event that did not fit was ${rejected ? 'rejected' : 'accepted'}`), ' · ', timestamp(time, fromNow)),
    h('p', h('code', pointer), ': ', h('span', detail)),
    h('p', 'Its id was ', event, ', and its source ', h('code', source), '.'));
}

function typeTiles(known) {
  const { title, effect } = validationOf(known);
  return tiles(
    ['Last seen', h('span.figure', known.lastseen ? timestamp(known.lastseen, fromNow) : 'not lately'), 'on this bus'],
    ['Validation', h('span.figure', title), effect],
    ['Violations', figure(known.violations, 'bad'), 'since the bus started']);
}
