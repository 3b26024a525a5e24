// The first page: rates, totals, the least healthy subscriptions and the buses.

import { LARGEST_PAGE, read, request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { bytes, compact, count, plural } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { caller, homeBus, mayManageAll, SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { button } from '../../ui/controls.js';
import { publishCommand, subscribeCommand } from '../../ui/firststeps.js';
import { statusTable, worstFirst } from '../../ui/health.js';
import { card, emptyState, figure, pageHeader, tiles } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { backupDialog } from './backup.js';
import { chart } from './chart.js';
import { damageNotice } from './damage.js';
import { record } from './rates.js';

const STATS_MS = 1000;
const LISTS_MS = 4000;
const SHOWN_SUBSCRIPTIONS = 6;

const RATES = [
  { title: 'Ingest', name: 'accepted', unit: 'events/s' },
  { title: 'Deliveries', name: 'delivered', unit: 'events/s' },
  { title: 'Failures', name: 'failed', unit: 'attempts/s' },
];

export function overviewPage(route, signal) {
  const { buses: ownBuses, subscriptions: ownSubscriptions } = caller();
  const seesAll = !ownBuses && !ownSubscriptions;
  // For a token that is narrowed to subscriptions, the bus counts only their deliveries.
  const rates = RATES.filter(({ name }) => !ownSubscriptions || name === 'delivered');
  const charts = rates.map(chart);
  const totals = h('div.totals');
  const damage = h('div.error-slot.damage');
  const health = h('div.list');
  const buses = h('div.list');
  const [statsErrors, listErrors] = [errorSlot(), errorSlot()];

  poll({ signal, interval: STATS_MS, report: statsErrors.report }, async (run) => {
    const stats = await read('stats', run);
    const runs = record(stats);
    rates.forEach(({ name }, i) => charts[i].update(runs, `${compact(stats[name])} since start`));
    patch(damage, damageNotice(stats.damage));
    patch(totals, tiles(
      ['Subscriptions', figure(stats.subscriptions), seesAll ? 'on all buses' : 'that this token sees'],
      ['Backlog', figure(stats.backlog), 'waiting for delivery'],
      ['Dead letters', figure(stats.deadletters, 'bad'), 'kept for a redrive'],
      ...(seesAll ? [replicasTile(stats.replicas)] : [])));
  });

  poll({ signal, interval: LISTS_MS, report: listErrors.report }, async (run) => {
    const [{ statuses, partial }, all] = await Promise.all([leastHealthy(run), read('buses', run, { all: homeBus() === SYSTEM_BUS })]);
    patch(health, statuses.length > 0 ? statusTable(statuses, { brief: true }) : firstSteps(),
      partial && h('p.pager', `Of the active subscriptions, only the first ${count(LARGEST_PAGE)} by name are looked at.`));
    patch(buses, h('ul.buses', all.map(busItem)));
  });

  return h('div.page',
    pageHeader('Overview', seesAll ? 'Traffic and health, over all buses and replicas.' : 'Traffic and health of what this token sees.',
      mayManageAll() && button('Back up', backupDialog, { symbol: 'download' })),
    statsErrors.element,
    damage,
    h('div.charts', charts.map(({ element }) => element)),
    totals,
    h('div.overview-lists',
      card('Subscription health', h('a', { href: href.subscriptions() }, 'View all'), listErrors.element, health),
      card('Buses', null, buses)));
}

const replicasTile = (replicas) => ['Replicas', figure(replicas.length), `routing ${plural(replicas.flatMap(({ owns }) => owns ?? []).length, 'shard')}`];

// The bus lists by name. When one page does not hold them all, the troubled states are asked for one by one.
async function leastHealthy(signal) {
  const { value, next } = await request('GET', 'statuses', { signal, query: { limit: LARGEST_PAGE } });
  const troubled = await Promise.all((next ? ['stalled', 'down', 'throttled', 'paused'] : [])
    .map((state) => read('statuses', signal, { state, limit: SHOWN_SUBSCRIPTIONS })));
  const byID = new Map([...value, ...troubled.flat()].map((status) => [status.id, status]));
  return { statuses: [...byID.values()].sort(worstFirst).slice(0, SHOWN_SUBSCRIPTIONS), partial: Boolean(next) };
}

function firstSteps() {
  return emptyState('subscriptions', 'Deliver your first event',
    ['Run ', h('code', 'eventbus listen'), ' for a sink that prints what it gets. Then subscribe, and publish:'],
    subscribeCommand(), publishCommand(homeBus()));
}

function busItem(bus) {
  return h('li', { 'data-key': bus.name },
    h('div', h('a', { href: href.events({ bus: bus.name }) }, bus.name), h('span.muted', `${bytes(bus.bytes)} of ${bytes(bus.maxbytes)}`)),
    h('progress', { value: bus.bytes, max: bus.maxbytes, 'aria-label': `Storage used by ${bus.name}` }),
    h('p.hint', `${plural(bus.subscriptions, 'subscription')} · ${plural(bus.shards, 'shard')} · kept for ${bus.retention}`));
}
