// Lists subscriptions with their health. The bus searches and pages, so the size of the list does not matter here.

import { request } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { href, remember } from '../lib/routes.js';
import { caller, homeBus } from '../lib/session.js';
import { poll } from '../lib/tasks.js';
import { adminButton, busPicker, chosenChip, pager, searchBox, segments, tenantBox } from '../ui/controls.js';
import { subscribeCommand } from '../ui/firststeps.js';
import { statusTable } from '../ui/health.js';
import { emptyState, pageHeader } from '../ui/layout.js';
import { errorSlot } from '../ui/notice.js';
import { createDialog } from './subscription/create.js';

const PAGE_SIZE = 50;
const REFRESH_MS = 2000;
const STATES = [['', 'All'], ['active', 'Active'], ['down', 'Down'], ['stalled', 'Stalled'], ['throttled', 'Throttled'], ['paused', 'Paused']];

export function subscriptionsPage({ query, parameters }, signal) {
  const filter = { q: query.q ?? '', state: query.state ?? '', bus: query.bus ?? '', tenant: query.tenant ?? '', label: parameters.getAll('label') };
  const [list, actions] = [h('div.list'), h('div')];
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const { value, next } = await request('GET', 'statuses', { signal: run, query: { ...filter, after: pages.after(), limit: PAGE_SIZE } });
    patch(list, value.length > 0 ? statusTable(value, { labelAddress }) : nothing());
    pages.update(next);
    if (caller().subscriptions) patch(actions, !narrowed() && !next && offerMissing(value));
  });

  const narrowed = () => Object.values(filter).flat().some(Boolean) || pages.after();
  const newButton = (names) => adminButton('New subscription',
    () => createDialog({ bus: filter.bus || homeBus(), tenant: filter.tenant, names }, signal), { symbol: 'plus', kind: 'primary' });

  // A token that is narrowed to subscriptions can make those, and no other.
  function offerMissing(statuses) {
    const missing = caller().subscriptions.filter((name) => !statuses.some(({ id }) => id === name));
    return missing.length > 0 && newButton(missing);
  }

  const labelAddress = (selector) => href.subscriptions({ ...filter, label: [...new Set([...filter.label, selector])] });

  const chosenLabel = (selector) => chosenChip(selector, () => {
    location.hash = href.subscriptions({ ...filter, label: filter.label.filter((other) => other !== selector) });
  });

  const nothing = () => (narrowed()
    ? emptyState('search', 'No subscription fits', `The search looks for a part of the name, in any case.${filter.tenant && ' A tenant’s name must be whole.'}`)
    : emptyState('subscriptions', 'No subscriptions yet',
      ['Try a filter in the ', h('a', { href: href.playground() }, 'playground'), ' first, or create one from a shell:'], subscribeCommand()));

  const narrow = (name) => (value) => {
    filter[name] = value;
    remember(href.subscriptions(filter));
    pages.reset();
    polling.soon();
  };

  return h('div.page',
    pageHeader('Subscriptions', 'Each one filters a bus and delivers what matches to a webhook, to workers that pull, or to NATS.',
      caller().subscriptions ? actions : newButton()),
    errors.element,
    h('section.card',
      h('div.toolbar',
        searchBox('Search by name', filter.q, narrow('q')),
        tenantBox(filter.tenant, narrow('tenant')),
        filter.label.map(chosenLabel),
        segments('State', STATES, filter.state, narrow('state')),
        busPicker({ current: filter.bus, all: true, signal }, narrow('bus'))),
      list,
      pages.element));
}
