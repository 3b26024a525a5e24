// The live list of events, with its search.

import { h, patch } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { latest, poll } from '../../lib/tasks.js';
import { busPicker, button, searchBox, select } from '../../ui/controls.js';
import { publishCommand } from '../../ui/firststeps.js';
import { badge } from '../../ui/health.js';
import { emptyState, table, timestamp } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { Feed } from './feed.js';

// However fast events come, the list is drawn at most this often.
const DRAW_MS = 400;
const RECONNECT_MS = 2000;
const FIELDS = [['', 'Anywhere'], ['id', 'ID is'], ['type', 'Type is'], ['source', 'Source is']];
const COLUMNS = [['Accepted', 'muted'], 'Type', ['Source', 'optional.spare.muted'], ['ID', 'optional.muted'], ['Data', 'grow.optional']];

/** Returns the list, and `draw()`. `view` is the page's {bus, field, q, position}, which `change(values)` alters. */
export function eventList(view, change, signal) {
  const [list, controls] = [h('div.list'), h('div.live')];
  const errors = errorSlot();
  const nextSearch = latest(signal);
  let feed;
  let live;
  let connected = false;
  let searching;

  function follow() {
    [feed, live, connected, searching] = [new Feed(view), true, false, nextSearch()];
    list.ariaBusy = 'true'; // its rows belong to the last search
    const report = (error) => {
      connected = false;
      errors.report(error);
      drawControls();
    };
    return poll({ signal: searching, interval: RECONNECT_MS, report }, (run) => feed.follow(run, () => {
      [connected, list.ariaBusy] = [true, null];
      errors.report(null);
      draw();
    }));
  }

  function pause() {
    [live, searching] = [false, nextSearch()];
    drawControls();
  }

  async function showOlder() {
    pause();
    await feed.loadOlder(searching);
    draw();
  }

  // Rows that keep moving cannot be clicked, so they stand still under the pointer, the focus and an open trace.
  const held = () => view.position
    || list.querySelector(matchMedia('(hover: hover)').matches ? 'tbody:hover, tbody :focus-visible' : 'tbody :focus-visible');

  function drawControls() {
    const status = !live ? badge('neutral', 'Paused')
      : !connected ? badge('warn', 'Connecting')
        : feed.waiting > 0 && held() ? badge('info', `Held · ${count(feed.waiting)} new`) : badge('good', 'Live');
    patch(controls, status, live ? button('Pause', pause, { symbol: 'pause' }) : button('Go live', () => { follow(); drawControls(); }, { symbol: 'play' }));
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
    if (!view.q) return emptyState('events', 'No events yet', 'Publish one, and it shows here at once:', publishCommand(view.bus));
    return emptyState('search', 'No event fits', feed.older ? 'None of the newest events fits. You can search further back.' : 'The whole log was searched.');
  }

  function draw() {
    drawControls();
    if (!feed.rows) return;
    patch(list, feed.rows.length > 0 ? table('Events', COLUMNS, feed.rows.map(row)) : nothing(),
      feed.older && h('div.pager', button(view.q ? 'Search further back' : 'Show older events', showOlder)));
  }

  const narrow = (values) => {
    change(values);
    follow().soon();
    drawControls();
  };

  follow();
  drawControls();
  poll({ signal, interval: DRAW_MS, report() {} }, () => {
    if (!live || !connected || feed.waiting === 0) return;
    if (held()) {
      drawControls();
    } else {
      feed.merge();
      draw();
    }
  });

  const toolbar = h('div.toolbar',
    busPicker({ current: view.bus, signal }, (bus) => narrow({ bus, position: '' })),
    searchBox('Search events', view.q, (q) => narrow({ q })),
    select('Where to search', FIELDS, view.field, (field) => narrow({ field })),
    controls);
  return { element: h('section.card.event-list', toolbar, errors.element, list), draw };
}
