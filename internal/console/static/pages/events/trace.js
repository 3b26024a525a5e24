// What became of one event in each subscription.

import { path, read } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { jsonView } from '../../ui/code.js';
import { button, iconButton, searchBox } from '../../ui/controls.js';
import { explanationTree } from '../../ui/explanation.js';
import { mayChange, resendButton, retryButton, timeline, waits } from '../../ui/fate.js';
import { outcomeBadge } from '../../ui/health.js';
import { icon } from '../../ui/icons.js';
import { tenantLink } from '../../ui/labels.js';
import { emptyState, tabs, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { createDialog, mayCreate } from '../subscription/create.js';

const SHOWN_FATES = 50;
// A search costs a request for each subscription that it finds.
const FOUND_FATES = 8;
const REFRESH_MS = 2000;
// A resent event keeps its old fate until the subscription has read it from the log.
const AFTER_ACTION_MS = 10_000;

export function tracePanel(view, { change, close }, signal) {
  const { bus, position } = view;
  const url = path`buses/${bus}/events/${position}`;
  const [heading, fates, source] = [h('div', h('h2', `Event ${position}`)), h('div'), h('div')];
  const errors = errorSlot();
  let sole = null;
  let actedAt = 0;

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    if (!source.firstChild) describe(await read(url, run));
    const { list, note } = await (view.subscription ? searchFates : allFates)(run);
    patch(fates, list.length > 0 ? [h('p.hint', note), list.map((fate) => fateItem(fate, view, acted))]
      : emptyState('subscriptions', view.subscription ? 'No subscription has such a name' : 'This bus has no subscriptions',
        mayCreate() && button('New subscription', () => createDialog({ bus }, signal), { symbol: 'plus' })));
    unfoldSole(list);
    return list.some(mayChange) || Date.now() - actedAt < AFTER_ACTION_MS;
  });

  function acted() {
    actedAt = Date.now();
    polling.soon();
  }

  // A subscription that is listed alone opens, but only once, so that it can be closed.
  function unfoldSole(list) {
    const id = list.length === 1 ? list[0].id : null;
    if (id !== null && id !== sole) fates.querySelector('.fate').open = true;
    sole = id;
  }

  function describe({ event, acceptedat }) {
    const { type, id, source: origin, tenant, actor } = JSON.parse(event);
    const fact = (name, value) => [h('dt', name), h('dd', value)];
    patch(heading, h('h2', type), h('dl', fact('ID', h('code', id)), fact('Source', h('code', origin)),
      tenant && fact('Tenant', tenantLink(String(tenant))), bus === SYSTEM_BUS && actor && fact('Done by', h('code', actor)),
      fact('Accepted', [timestamp(acceptedat), ' at position ', h('code', position)])));
    source.append(jsonView(event));
  }

  async function allFates(run) {
    const { subscriptions: list, matched, total } = await read(`${url}/trace`, run, { limit: SHOWN_FATES });
    const cut = list.length < total ? ` The first ${count(list.length)} are shown: search for any other.` : '';
    return { list, note: `Matched by ${count(matched)} of ${plural(total, 'subscription')}.${cut}` };
  }

  async function searchFates(run) {
    const q = view.subscription;
    const found = await read('statuses', run, { bus, q, limit: FOUND_FATES });
    const names = found.map(({ id }) => id);
    // The very name that was asked for may sort after many that merely contain it.
    if (names.length === FOUND_FATES && !names.includes(q)) names.unshift(q);
    const traces = await Promise.all(names.map((subscription) => read(`${url}/trace`, run, { subscription })
      .catch((error) => (error.status === 404 ? { subscriptions: [] } : Promise.reject(error)))));
    const list = traces.flatMap(({ subscriptions }) => subscriptions);
    return { list, note: found.length === FOUND_FATES ? 'More may fit: type more of the name.' : `${plural(list.length, 'subscription')} found.` };
  }

  const search = searchBox('Find a subscription', view.subscription, (subscription) => {
    change({ subscription });
    polling.soon();
  });
  return h('aside.card.trace', { 'aria-label': 'Trace', tabindex: -1 },
    h('header', heading, iconButton('cross', 'Close the trace', close)),
    errors.element,
    tabs('Event', [
      { name: 'trace', label: 'Trace', panel: [search, fates] },
      { name: 'event', label: 'Event', panel: [source, h('a', { href: href.playground({ bus, position }) }, 'Try it in the playground')] },
    ]));
}

function fateItem(fate, { bus, position }, onActed) {
  const { id, outcome, summary, explanation } = fate;
  const action = waits(fate) ? outcome === 'retrying' && retryButton(id, position, onActed) : resendButton(id, position, onActed);
  return h('details.fate', { 'data-key': id },
    h('summary', icon('chevron'), h('b', id), outcomeBadge(outcome), h('p', summary)),
    h('div.stack',
      explanation && explanationTree(explanation),
      timeline(fate),
      action && h('div.presets', action),
      h('p.links',
        h('a', { href: href.subscription(id, { tab: waits(fate) ? 'backlog' : outcome === 'deadlettered' && 'deadletters' }) }, 'Open the subscription'),
        h('a', { href: href.playground({ subscription: id, bus, position }) }, 'Try both in the playground'))));
}
