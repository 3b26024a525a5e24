// The live list of events, with its search.

import { h, patch } from '../../lib/dom.js';
import { isSQL } from '../../lib/filtertext.js';
import { count, plural } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { SYSTEM_BUS } from '../../lib/session.js';
import { latest, poll } from '../../lib/tasks.js';
import { busPicker, button, select } from '../../ui/controls.js';
import { publishCommand } from '../../ui/firststeps.js';
import { badge } from '../../ui/health.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { filterBox, mistakenSearch, searchProgress, timeRange } from '../../ui/search.js';
import { Feed, readingOf } from './feed.js';

// However fast events come, the list is drawn at most this often.
const DRAW_MS = 400;
const RECONNECT_MS = 2000;
const FIELDS = [['', 'Text or filter'], ['text', 'Text'], ['filter', 'Filter'], ['id', 'ID is'], ['type', 'Type is'], ['source', 'Source is']];
const COLUMNS = [['Accepted', 'muted'], 'Type', ['Source', 'optional.spare.muted'], ['ID', 'optional.muted'], ['Data', 'grow.optional']];

/** Returns the list, and `draw()`. `view` is the page's {bus, field, q, from, to, position}, which `change(values)` alters. */
export function eventList(view, change, signal) {
  const [list, controls, progress, reading] = [h('div.list'), h('div.live'), h('div.progress'), h('p.hint.reading')];
  const errors = errorSlot();
  const nextSearch = latest(signal);
  const box = filterBox('Search events', "Text, or a filter such as data.email = 'u3@example.com'", view.q, (q) => narrow({ q }));
  const fields = select('How to search', FIELDS, view.field, (field) => narrow({ field }));
  const range = timeRange(view, (times) => narrow(times));
  let feed;
  // One of loading, searching (which shows its progress), connecting, live, paused and refused.
  let state;

  function enter(next) {
    state = next;
    draw();
  }

  function follow() {
    feed = new Feed(view);
    list.ariaBusy = 'true'; // its rows belong to the last search
    enter('loading');
    const report = (error) => {
      if (error) enter('connecting');
      if (state !== 'refused') errors.report(error);
    };
    return poll({ signal: nextSearch(), interval: RECONNECT_MS, report }, (run) => loadAndFollow(run).catch(refused));
  }

  async function loadAndFollow(run) {
    await feed.load(run, pageCame);
    enter(reachesNow() ? 'connecting' : 'paused');
    if (!reachesNow()) return false;
    await feed.follow(run, () => enter('live'));
    enter('connecting');
    return true;
  }

  function pageCame() {
    list.ariaBusy = null;
    box.refuse(null);
    errors.report(null);
    enter(narrowed() && feed.older ? 'searching' : 'loading');
  }

  // Asking again would not mend a search that the bus finds wrong.
  function refused(error) {
    if (error.status !== 400) throw error;
    errors.report(box.refuse(error) ? null : error);
    list.ariaBusy = null;
    enter('refused');
    return false;
  }

  function pause() {
    nextSearch();
    enter('paused');
  }

  async function showOlder() {
    const run = nextSearch();
    enter(narrowed() ? 'searching' : 'paused');
    try {
      await feed.loadOlder(run, draw);
    } finally {
      if (!run.aborted) enter('paused');
    }
  }

  const narrowed = () => Boolean(view.q || view.from || view.to);
  const reachesNow = () => !view.to && !(new Date(view.from) > Date.now());

  // Rows that keep moving cannot be clicked, so they stand still under the pointer, the focus and an open trace.
  const held = () => view.position
    || list.querySelector(matchMedia('(hover: hover)').matches ? 'tbody:hover, tbody :focus-visible' : 'tbody :focus-visible');

  function drawControls() {
    const status = state === 'paused' ? badge('neutral', 'Paused')
      : state === 'searching' ? badge('info', 'Searching')
        : state !== 'live' ? badge('warn', 'Connecting')
          : feed.waiting > 0 && held() ? badge('info', `Held · ${count(feed.waiting)} new`) : badge('good', 'Live');
    const toggle = state === 'paused' ? button('Go live', follow, { symbol: 'play' }) : button('Pause', pause, { symbol: 'pause' });
    patch(controls, state !== 'refused' && reachesNow() && [status, state !== 'searching' && toggle]);
  }

  // Text such as a=b may be meant either way, so the guess is stated, and one click overrules it.
  function drawReading() {
    const asText = () => narrow({ field: (fields.value = 'text') });
    patch(reading, !view.field && readingOf(view) === 'filter'
      && [`Read as a ${isSQL(view.q) ? 'SQL' : 'JSON'} filter. `, h('button.link', { type: 'button', onclick: asText }, 'Search for it as text')]);
  }

  function row({ position, acceptedat, type, source, id, data }) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      change({ position });
    };
    return {
      key: position,
      current: position === view.position,
      cells: [
        timestamp(acceptedat),
        h('div.clip', h('a.row-link', { href: href.events({ bus: view.bus, position }), onclick }, type)),
        h('div.clip', source),
        h('div.clip.mono.short', id),
        h('span.answer', data),
      ],
    };
  }

  function nothing() {
    if (!narrowed() && view.bus === SYSTEM_BUS) return emptyState('events', 'No events yet', 'What people change, and what goes wrong, shows here at once.');
    if (!narrowed()) return emptyState('events', 'No events yet', 'Publish one, and it shows here at once:', publishCommand(view.bus));
    if (state === 'searching') return null;
    if (feed.older) return emptyState('search', 'No event fits so far', 'You can search further back.');
    return emptyState('search', 'No event fits', `The whole ${view.from || view.to ? 'time range' : 'log'} was searched.`);
  }

  function draw() {
    drawControls();
    drawReading();
    const searched = `${plural(feed.searched, 'event')} searched, ${feed.percent}%`;
    patch(progress, state === 'searching' && searchProgress(searched, feed.percent, pause));
    if (state === 'refused') patch(list, mistakenSearch());
    if (state === 'refused' || !feed.rows) return;
    patch(list, feed.rows.length > 0 ? table('Events', COLUMNS, feed.rows.map(row)) : nothing(),
      feed.older && state !== 'searching' && h('div.pager', view.q && h('p', searched), button(view.q ? 'Search further back' : 'Show older events', showOlder)));
  }

  function narrow(values) {
    change(values);
    follow().soon();
  }

  follow();
  poll({ signal, interval: DRAW_MS, report() {} }, () => {
    if (state !== 'live' || feed.waiting === 0) return;
    if (held()) {
      drawControls();
    } else {
      feed.merge();
      draw();
    }
  });

  const toolbar = h('div.toolbar',
    busPicker({ current: view.bus, signal }, (bus) => narrow({ bus, position: '' })),
    box.element, fields, range.picker, range.inputs, controls, box.problems, reading, progress);
  return { element: h('section.card.event-list', toolbar, errors.element, list), draw };
}
