// One endpoint: how it is doing and what can be done with it, above tabs for its attempts, failures and secret.

import { unlessMissing } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, fromNow, plural } from '../../lib/format.js';
import { remember } from '../../lib/routes.js';
import { may } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { adminButton, linkButton } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { emptyState, figure, tabs, tiles } from '../../ui/layout.js';
import { errorSlot, notice } from '../../ui/notice.js';
import { toast } from '../../ui/toast.js';
import { to } from '../addresses.js';
import { ask, endpointURL, offeredBuses, post, read } from '../api.js';
import { busName, destination, healthBadge, isWebhook, plainText } from '../wording.js';
import { attemptsTab } from './attempts.js';
import { failedDeliveries, failuresTab } from './failures.js';
import { freshSecretCard, freshSecrets, secretPanel } from './secret.js';
import { endpointTest } from './test.js';

const REFRESH_MS = 3000;
// What an action sets off takes a moment to show, so the page looks once more after this time.
const AFTER_ACTION_MS = 600;
const SHOWN_TYPES = 12;

export function endpointPage({ id, query }, signal) {
  const url = endpointURL(id);
  const [heading, health, about, actions] = [h('h1', 'Endpoint'), h('span'), h('div'), h('div.actions')];
  const [fresh, summary, body] = [h('div.stack', { tabindex: -1 }), h('div.stack'), h('div')];
  const [secrets, failedCount] = [h('div.stack'), h('span.tab-count.bad')];
  const errors = errorSlot();
  const test = endpointTest(() => polling.refresh(), signal);
  let tab;

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const found = await unlessMissing(Promise.all([read(url, run), read(`${url}/status`, run)]));
    if (!found) return showMissing();
    const [endpoint, status] = found;
    if (!body.firstChild) body.append(sections(endpoint));
    patch(heading, destination(endpoint));
    patch(health, healthBadge(status));
    patch(about, describe(endpoint));
    patch(actions, may('admin') && actionButtons(endpoint, status));
    patch(summary, statusNotices(status, act('retry', 'Trying them now.')), statusTiles(status));
    patch(failedCount, status.deadletters > 0 && count(status.deadletters));
    patch(secrets, secretPanel(endpoint, rotated));
    await tab.load?.(run, status);
    return true;
  });

  function changed() {
    polling.refresh();
    setTimeout(polling.refresh, AFTER_ACTION_MS);
  }

  function showMissing() {
    for (const part of [health, about, actions, fresh, body, test.element]) patch(part);
    patch(summary, h('section.card', emptyState('search', 'There is no such endpoint', ['It may have been deleted. ', h('a', { href: to.endpoints() }, 'See your endpoints')])));
    return false;
  }

  function sections(endpoint) {
    const items = [
      { name: 'attempts', label: 'Attempts', ...attemptsTab(endpoint, changed, signal) },
      { name: 'failed', label: ['Failed deliveries', failedCount], ...failuresTab(endpoint, changed, signal) },
      isWebhook(endpoint) && { name: 'secret', label: 'Signing secret', panel: secrets },
    ].filter(Boolean);
    return tabs('Endpoint', items, query.tab, (name) => {
      if (tab) polling.refresh();
      tab = items.find((item) => item.name === name);
      remember(to.endpoint(id, { tab: name }));
    });
  }

  function showFreshSecret() {
    patch(fresh, freshSecrets.has(id) && freshSecretCard(freshSecrets.get(id), () => {
      freshSecrets.delete(id);
      showFreshSecret();
      body.querySelector('[role=tab][aria-selected=true]')?.focus();
    }));
  }

  function rotated() {
    showFreshSecret();
    // The dialog gives the focus back as it closes, which would scroll away from the secret.
    setTimeout(() => fresh.focus());
    polling.refresh();
  }

  const act = (action, done) => async () => {
    await post(`${url}/${action}`);
    toast(done);
    changed();
  };

  const actionButtons = (endpoint, { state }) => [
    adminButton('Send a test', () => test.open(endpoint), { symbol: 'send' }),
    linkButton('Edit', to.editEndpoint(id), { symbol: 'edit' }),
    state === 'paused' ? adminButton('Resume', act('resume', 'Resumed.'), { symbol: 'play', kind: 'primary' }) : adminButton('Pause', act('pause', 'Paused.'), { symbol: 'pause' }),
    adminButton('Delete', () => confirmDeletion(endpoint), { symbol: 'trash' }),
  ];

  const confirmDeletion = (endpoint) => dialog({
    title: 'Delete this endpoint?',
    content: h('p', 'Nothing more is sent to ', h('b', destination(endpoint)), '. Its secret, its waiting events and its failed deliveries go for good.'),
    action: 'Delete the endpoint',
    kind: 'danger',
    async submit() {
      await ask('DELETE', url);
      freshSecrets.delete(id);
      toast('Deleted the endpoint.');
      if (!signal.aborted) location.hash = to.endpoints();
    },
  });

  showFreshSecret();
  return h('div.page.endpoint',
    h('header.page-header', h('div', h('a.crumb', { href: to.endpoints() }, 'Endpoints'), h('div.title', heading, health), about), actions),
    errors.element, fresh, test.element, summary, body);
}

function describe({ description, bus, types = [], source, filters }) {
  const rest = types.length - SHOWN_TYPES;
  return [
    description && h('p.description', description),
    h('p.labels',
      offeredBuses().length > 1 && h('span.hint', `From ${busName(bus)}:`),
      types.length > 0 ? types.slice(0, SHOWN_TYPES).map((type) => h('span.chip', type)) : h('span.chip', 'All events'),
      rest > 0 && h('span.hint', `and ${plural(rest, 'other')}`),
      (source || filters) && h('span.hint', 'if they meet further conditions, which were not set here')),
  ];
}

function statusNotices({ state, reason, until, backlog, failures, lasterror, deadletters, lost }, retry) {
  const waiting = backlog > 0 && `${plural(backlog, 'event')} ${backlog === 1 ? 'waits' : 'wait'}`;
  const failing = state !== 'paused' && state !== 'stalled' && (failures > 0 || state !== 'active');
  const next = new Date(until) - Date.now() > REFRESH_MS ? ` The next try is ${fromNow(until)}.` : '';
  return [
    state === 'paused' && notice('info', h('p', h('b', 'This endpoint is paused')),
      /\b410\b/.test(reason) && h('p', 'It answered 410 Gone, which asks for no more events.'),
      h('p', 'Events wait, and are sent once it is resumed.')),
    state === 'stalled' && notice('warn', h('p', h('b', 'Deliveries are delayed')), h('p', 'The cause is on the sending side. There is nothing that you need to do.')),
    failing && notice(state === 'throttled' ? 'warn' : 'bad',
      h('p', h('b', state === 'throttled' ? 'Your endpoint has asked for a break' : failures > 1 ? `The last ${count(failures)} attempts failed` : 'The last attempt failed')),
      lasterror && h('p.clamped', plainText(lasterror.detail)),
      waiting && [h('p', `${waiting}, and will be retried automatically.${next}`), adminButton('Retry now', retry, { symbol: 'replay' })]),
    !failing && deadletters > 0 && notice('warn', h('b', failedDeliveries(deadletters)), ` ${deadletters === 1 ? 'is' : 'are'} not sent again until you retry.`),
    lost && notice('bad', `${plural(lost.count, 'event')} could not be kept, and will not be delivered.`),
  ];
}

const statusTiles = ({ delivered, backlog, deadletters }) => tiles(
  ['Delivered', figure(delivered), 'so far'], ['Waiting', figure(backlog), 'to be sent'], ['Failed', figure(deadletters, 'bad'), 'for you to retry']);
