// The event types that a customer can ask for.

import { h } from '../lib/dom.js';
import { poll } from '../lib/tasks.js';
import { emptyState, pageHeader } from '../ui/layout.js';
import { errorSlot } from '../ui/notice.js';
import { to } from './addresses.js';
import { eventTypes } from './api.js';
import { busChoice, chosenBus, noBusPage } from './buses.js';
import { typeList } from './typelist.js';

const RETRY_MS = 5000;

export function catalogPage({ query }, signal) {
  const bus = chosenBus(query);
  if (!bus) return noBusPage('Event types');
  const list = h('div.list');
  const errors = errorSlot();

  poll({ signal, interval: RETRY_MS, report: errors.report }, async (run) => {
    if (list.firstChild) return false; // The tab is shown again, and its open examples are to stay so.
    const types = await eventTypes(bus, run);
    list.append(types.length > 0 ? typeList(types) : emptyState('types', 'No event types yet', 'An endpoint that takes all events gets them as soon as there are any.'));
    return false;
  });

  return h('div.page',
    pageHeader('Event types', 'What you can be told about. Each example is the body of a request.', busChoice(bus, (name) => { location.hash = to.catalog(name); })),
    errors.element,
    h('section.card', list));
}
