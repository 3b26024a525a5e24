// The portal's first page: the customer's endpoints, and how each is doing.

import { h, patch } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { caller, may } from '../lib/session.js';
import { poll } from '../lib/tasks.js';
import { linkButton } from '../ui/controls.js';
import { emptyState, pageHeader } from '../ui/layout.js';
import { errorSlot } from '../ui/notice.js';
import { to } from './addresses.js';
import { offeredBuses, readAll } from './api.js';
import { destination, healthBadge } from './wording.js';

const REFRESH_MS = 5000;
const TYPES_IN_A_ROW = 3;

export function endpointsPage(route, signal) {
  const list = h('div.list');
  const errors = errorSlot();
  const mayAdd = may('admin') && offeredBuses().length > 0 && !caller().subscriptions;
  const addButton = () => mayAdd && linkButton('Add an endpoint', to.newEndpoint(), { symbol: 'plus', kind: 'primary' });

  poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const [endpoints, statuses] = await Promise.all([readAll('subscriptions', run), readAll('statuses', run)]);
    const statusOf = new Map(statuses.map((status) => [status.id, status]));
    // The bus lists by id, which is random. One that was added between the two requests shows the next time.
    const rows = endpoints.filter(({ id }) => statusOf.has(id)).sort((a, b) => destination(a).localeCompare(destination(b)));
    patch(list, rows.length > 0 ? h('ul.entries', { 'aria-label': 'Endpoints' }, rows.map((endpoint) => row(endpoint, statusOf.get(endpoint.id))))
      : emptyState('subscriptions', 'No endpoints yet', 'An endpoint is a URL on your server. Each event that you choose is sent there as it happens.'));
  });

  return h('div.page', pageHeader('Endpoints', 'The URLs that your events are sent to.', addButton()), errors.element, h('section.card', list));
}

function row(endpoint, status) {
  const { id, description, types = [] } = endpoint;
  const { delivered, backlog, deadletters } = status;
  const rest = types.length - TYPES_IN_A_ROW;
  return h('li', { 'data-key': id },
    h('div',
      h('a.row-link', { href: to.endpoint(id) }, destination(endpoint)),
      description && h('p.muted.clamped', description),
      h('p.labels', types.length > 0 ? types.slice(0, TYPES_IN_A_ROW).map((type) => h('span.chip', type)) : h('span.chip', 'All events'),
        rest > 0 && h('span.hint', `and ${plural(rest, 'other')}`))),
    h('div.verdicts', healthBadge(status), h('p.hint',
      `${count(delivered)} delivered`, backlog > 0 && ` · ${count(backlog)} waiting`, deadletters > 0 && [' · ', h('b.failed', `${count(deadletters)} failed`)])));
}
