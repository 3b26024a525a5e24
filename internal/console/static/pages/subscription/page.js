// One subscription: its status and actions, above tabs for its attempts, backlog, dead letters and settings.

import { path, read, request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, fromNow, plural, sentence } from '../../lib/format.js';
import { href, remember } from '../../lib/routes.js';
import { seesBus } from '../../lib/session.js';
import { latest, poll } from '../../lib/tasks.js';
import { adminButton, linkButton } from '../../ui/controls.js';
import { deliversNothing, healthBadge, lastAsked, unattended } from '../../ui/health.js';
import { busLink, itemFrame } from '../../ui/item.js';
import { labelLinks, tenantLink } from '../../ui/labels.js';
import { figure, tabs, tiles } from '../../ui/layout.js';
import { notice } from '../../ui/notice.js';
import { toast, toastError } from '../../ui/toast.js';
import { attemptsTab } from './attempts.js';
import { backlogTab } from './backlog.js';
import { deadLettersTab } from './deadletters/tab.js';
import { diagnosisTab } from './diagnosis.js';
import { replayDialog, replayProgress } from './replay.js';
import { rotateDialog, rotationCard } from './rotation.js';
import { settingsTab } from './settings.js';
import { testEvent } from './testevent.js';
import { workersPanel } from './workers.js';

const REFRESH_MS = 1000;
const TAKEN_BY = { HTTP: 'accepted by the sink', PULL: 'acknowledged by workers', NATS: 'taken by the NATS server' };

export function subscriptionPage({ id, query }, signal) {
  const url = path`subscriptions/${id}`;
  const frame = itemFrame({ noun: 'subscription', name: id, list: href.subscriptions() }, signal);
  const { health, facts, actions, summary, report } = frame;
  const [about, madeSecret, body] = [h('div.purpose'), h('div.stack', { tabindex: -1 }), h('div')];
  const [waitingCount, deadCount] = [h('span.tab-count.neutral'), h('span.tab-count.bad')];
  const test = testEvent({ id, url }, signal);
  let status;
  let subscription;
  let settings;

  const polling = poll({ signal, interval: REFRESH_MS, report }, async (run) => {
    status = await read(`${url}/status`, run);
    if (!body.firstChild) body.append(sections(await request('GET', url, { signal: run })));
    patch(health, healthBadge(status));
    patch(about, status.description && h('p.description', status.description), tenantLink(status.tenant), labelLinks(status.labels));
    patch(actions, actionButtons(status));
    patch(summary, statusNotices(status, subscription), status.replay && replayProgress(status.replay), statusTiles(status, subscription.protocol),
      status.pull && workersPanel({ id, url }, status.pull));
    patch(waitingCount, status.backlog > 0 && count(status.backlog));
    patch(deadCount, status.deadletters > 0 && count(status.deadletters));
  });

  function describe(loaded) {
    subscription = loaded;
    patch(facts, route(subscription));
  }

  function sections(stored) {
    let current;
    const viewChanged = () => remember(href.subscription(id, { tab: current.name, ...current.view }));
    const subject = {
      id, url, bus: stored.value.bus, protocol: () => subscription.protocol, status: () => status, changed: polling.refresh, viewChanged, rotate,
    };
    settings = settingsTab(subject, stored, describe, signal);
    const items = [
      { name: 'attempts', label: 'Attempts', ...attemptsTab(subject, query) },
      { name: 'backlog', label: ['Backlog', waitingCount], ...backlogTab(subject) },
      { name: 'deadletters', label: ['Dead letters', deadCount], ...deadLettersTab(subject, query) },
      seesBus(subject.bus) && { name: 'diagnosis', label: 'Diagnosis', ...diagnosisTab(subject) },
      { name: 'settings', label: 'Settings', ...settings },
    ].filter(Boolean);
    const nextTab = latest(signal);
    return tabs('Subscription', items, query.tab, (tab) => {
      current = items.find(({ name }) => name === tab);
      viewChanged();
      const shown = nextTab();
      current.watch?.(shown);
    });
  }

  const signs = () => subscription.signingkeys?.length > 0;

  function rotate() {
    rotateDialog(url, signs(), (rotation) => {
      patch(madeSecret, rotationCard(rotation, () => patch(madeSecret)));
      // The dialog gives the focus back as it closes, which would scroll away from the secret.
      setTimeout(() => madeSecret.focus());
      settings.reload().catch(toastError);
    });
  }

  function actionButtons({ state, failures, damage, filtererrors }) {
    const post = (action, done) => async () => {
      await request('POST', `${url}/${action}`);
      toast(done);
      polling.refresh();
    };
    const resume = (label) => adminButton(label, post('resume', 'Resumed.'), { symbol: 'play', kind: 'primary' });
    const failing = state === 'throttled' || state === 'down' || (state === 'active' && failures > 0);
    return [
      failing && resume('Resume now'),
      damage && state !== 'paused' && !failing && adminButton('Clear the damage note', post('resume', 'Cleared.')),
      filtererrors && state !== 'paused' && !failing && !damage && adminButton('Clear the filter errors', post('resume', 'Cleared.')),
      state === 'paused' ? resume('Resume') : adminButton('Pause', post('pause', 'Paused. Matches wait in the backlog.'), { symbol: 'pause' }),
      adminButton('Replay', () => replayDialog(url, polling.refresh), { symbol: 'replay' }),
      adminButton('Send a test event', () => test.open(subscription.bus), { symbol: 'send' }),
      signs() && adminButton('Rotate the secret', rotate, { symbol: 'key' }),
      seesBus(subscription.bus) && linkButton('Try in the playground', href.playground({ subscription: id }), { symbol: 'filter' }),
      adminButton('Delete', confirmDeletion, { symbol: 'trash' }),
    ];
  }

  const confirmDeletion = () => frame.confirmDeletion(url,
    [h('b', id), ' goes for good, with its backlog and its dead letters. The events stay in the log.']);

  facts.after(about);
  return h('div.page', frame.elements, madeSecret, test.element, body);
}

// Says where a subscription's events come from and go to.
function route({ bus, protocol, sink, protocolsettings: { subject, computed } = {}, reply }) {
  return [
    busLink(bus),
    h('span', { 'aria-label': 'to' }, '→'),
    h('span',
      protocol === 'PULL' ? 'workers that pull' : h('code', sink),
      subject && [', subject ', h('code', subject)],
      computed?.path && [', path ', h('code', computed.path)],
      reply && [', replies to ', busLink(reply.bus)]),
  ];
}

function statusNotices(status, { source, types, filters }) {
  const { id, bus, state, reason, until, backlog, pull, failures, lasterror, filtererrors, lost, damage, indexed } = status;
  const failing = failures > 0 && lasterror;
  const tone = { down: 'bad', stalled: 'bad', paused: 'info' }[state] ?? (deliversNothing(status) ? 'bad' : 'warn');
  return [
    unattended(status) && notice('warn',
      h('p', h('b', `No worker is asking for ${plural(backlog - pull.leased, 'event')} in the backlog`)),
      h('p', `${sentence(lastAsked(pull))}. Start one, or check that yours can reach the bus.`)),
    (reason || failing) && notice(tone,
      h('p', h('b', reason ? sentence(reason) : `${plural(failures, 'attempt')} failed in a row`), new Date(until) > Date.now() && ` · next try ${fromNow(until)}`),
      failing && lastError(lasterror)),
    !failing && deadLetterNotice(status),
    filtererrors && notice('warn',
      h('p', h('b', `The filter failed on ${plural(filtererrors.count, 'event')}`), ' · the Diagnosis tab shows what it does with recent ones'),
      h('p', h('a', { href: href.events({ bus, position: filtererrors.last.position, subscription: id }) }, 'The last one'), ': ', filtererrors.last.detail)),
    damage && notice('bad', h('p', h('b', 'The store was damaged')), h('p', `${sentence(damage)}.`)),
    lost && notice('bad', `A storage limit or damage ended ${plural(lost.count, 'event')}, between positions ${lost.from} and ${lost.to}.`),
    !indexed && (source || types || filters) && notice('info', 'This filter is not indexed, so it is tried on every event. A condition that asks for a value, a prefix or a range would index it.'),
  ];
}

const lastError = ({ time, detail }) => h('p', `Last error, ${fromNow(time)}: `, detail);

// A transformer's failures are no failed attempts, and a resume forgets those that were. Both leave dead letters behind.
function deadLetterNotice(status) {
  const { deadletters, deadlettered, lasterror } = status;
  const nothing = deadlettered > 0 && deliversNothing(status);
  return (nothing || deadletters > 0) && notice(nothing ? 'bad' : 'warn',
    h('p', h('b', nothing ? `Nothing has been delivered, and ${plural(deadlettered, 'event')} given up` : `${plural(deadletters, 'dead letter')} to redrive or delete`)),
    lasterror && lastError(lasterror));
}

function statusTiles(status, protocol) {
  return tiles(
    ['Matched', figure(status.matched), 'with replays and redrives'],
    ['Delivered', figure(status.delivered), status.dropped > 0 ? `${count(status.dropped)} dropped by the transformer` : TAKEN_BY[protocol]],
    ['Backlog', figure(status.backlog), status.pull ? 'waiting or leased' : 'waiting for delivery'],
    ['Dead letters', figure(status.deadletters, 'bad'), status.expired > 0 ? `${count(status.expired)} more expired` : 'kept for a redrive'],
    ['Lag', figure(status.lag), 'events not yet filtered']);
}
