// A subscription's dead letters, to narrow down, look at, redrive and delete.

import { read, request } from '../../../lib/api.js';
import { h, patch } from '../../../lib/dom.js';
import { filterJSON } from '../../../lib/filtertext.js';
import { count, plural, sentence } from '../../../lib/format.js';
import { href } from '../../../lib/routes.js';
import { may } from '../../../lib/session.js';
import { poll } from '../../../lib/tasks.js';
import { jsonView } from '../../../ui/code.js';
import { button, chosenChip, pager } from '../../../ui/controls.js';
import { dialog } from '../../../ui/dialog.js';
import { emptyState, table, timestamp } from '../../../ui/layout.js';
import { errorSlot } from '../../../ui/notice.js';
import { filterBox, mistakenSearch, searchProgress, timeRange } from '../../../ui/search.js';
import { deadLetterActions } from './actions.js';
import { causeName, causeTable } from './causes.js';

// Each comes with its whole event, which may be a mebibyte.
const PAGE_SIZE = 25;
const REFRESH_MS = 3000;

const selectorOf = ({ cause, status }) => ({ cause, status: status ? String(status) : '' });

/** Returns the tab's panel, its part of the address as `view`, and `watch(signal)`, which keeps it fresh while it is shown. */
export function deadLettersTab({ id, url, bus, protocol, status, changed, viewChanged }, query) {
  const view = Object.fromEntries(['cause', 'status', 'from', 'to', 'q'].map((name) => [name, query[name] ?? '']));
  const [causes, chip, list] = [h('div.list.causes'), h('span.labels'), h('div.list')];
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());
  const actions = deadLetterActions(url, finish);
  const box = filterBox('Filter the dead letters', "Filter, such as data.email = 'u3@example.com'", view.q, (q) => narrow({ q }));
  const range = timeRange(view, narrow);
  let polling;
  // What is on the page, and so what the actions are about: {selection, groups, letters, next, searching}.
  let shown;
  let counted = { key: null, groups: [] };
  let chosen = new Set();

  function narrow(values) {
    Object.assign(view, values);
    viewChanged();
    // Until the answer comes, the rows and their buttons belong to the last selection.
    for (const part of [causes, list]) part.ariaBusy = 'true';
    pages.reset();
    polling.soon();
  }

  function finish() {
    [chosen, counted] = [new Set(), { key: null }];
    pages.reset();
    polling.refresh();
    changed();
  }

  // Counting reads every dead letter, so it is done again only when they have changed.
  async function countCauses({ from, to }, run) {
    const key = JSON.stringify([from, to, status().deadletters, status().deadlettered]);
    if (key !== counted.key) counted = { key, groups: await read(`${url}/deadletters/causes`, run, { from, to }) };
    return counted.groups;
  }

  async function load(run) {
    const { q, ...selectors } = view;
    const selection = { ...selectors, filter: filterJSON(q) };
    const found = { selection, groups: await countCauses(selection, run), letters: [], next: pages.after() };
    // A page may be short and still have a next one, since each request searches only for a while.
    do {
      const { value, next } = await request('GET', `${url}/deadletters`, { signal: run, query: { ...selection, after: found.next, limit: PAGE_SIZE - found.letters.length } });
      if (found.stopped) return false;
      found.letters.push(...value);
      Object.assign(found, { next, searching: Boolean(next) && found.letters.length < PAGE_SIZE });
      show(found);
    } while (found.searching);
    return !q; // a filter's search may be long, and is not repeated unasked
  }

  function report(error) {
    const inFilter = box.refuse(error);
    errors.report(inFilter ? null : error);
    if (error?.status !== 400) return;
    // The rows of the last selection would pass for those of this one.
    pages.update(null);
    patch(causes);
    patch(list, mistakenSearch());
    list.ariaBusy = null;
  }

  function stop() {
    show(Object.assign(shown, { searching: false, stopped: true }));
  }

  function show(found) {
    shown = found;
    for (const part of [causes, list]) part.ariaBusy = null;
    pages.update(found.searching ? null : found.next);
    choose(found.letters.map(({ position }) => position).filter((position) => chosen.has(position)));
  }

  const isChosen = (group) => Object.entries(selectorOf(group)).every(([name, value]) => value === shown.selection[name]);
  const narrowed = () => Object.values(shown.selection).some(Boolean);

  // An action ends at the newest dead letter that was counted, so it leaves alone those that nobody has seen yet.
  const upTo = (groups) => groups.map(({ last }) => last).reduce((a, b) => (new Date(a) > new Date(b) ? a : b), shown.letters.at(-1)?.time);
  const onGroup = (action) => (group) => action({ ...shown.selection, ...selectorOf(group), to: group.last }, plural(group.count, 'dead letter'));

  function choose(positions) {
    chosen = new Set(positions);
    const { selection, groups, letters, searching } = shown;
    patch(chip, (selection.cause || selection.status) && chosenChip(causeName(selection), () => narrow({ cause: '', status: '' })));
    // The counts know nothing of a filter.
    patch(causes, groups.length > 0 && !selection.filter && causeTable(groups, {
      isChosen,
      choose: (group) => narrow(isChosen(group) ? { cause: '', status: '' } : selectorOf(group)),
      redrive: onGroup(actions.confirmRedrive),
      remove: onGroup(actions.confirmDeletion),
    }));
    patch(list, searching && searchProgress(`Searching · ${count(letters.length)} found`, null, stop),
      letters.length > 0 ? [may('admin') && toolbar(), letterTable()] : !searching && nothing());
  }

  function nothing() {
    if (shown.next) return emptyState('search', 'The search was stopped', 'None has fitted so far. Choose Next to go on.');
    if (narrowed()) return emptyState('search', 'No dead letter fits', 'The time range is that in which they were given up.');
    const refused = protocol() === 'PULL' ? 'a worker rejects' : 'the sink refuses for good';
    return emptyState('inbox', 'No dead letters', `An event that ${refused}, or that runs out of retries, is kept here for 30 days.`);
  }

  // Returns the selection of all that fit, on every page, and words for it.
  function allThatFit() {
    const { selection, groups, letters, next } = shown;
    if (!next && !pages.after()) return [{ positions: letters.map(({ position }) => position) }, plural(letters.length, 'dead letter')];
    const fitting = groups.filter((group) => Object.entries(selectorOf(group)).every(([name, value]) => [value, ''].includes(selection[name])));
    const total = fitting.reduce((sum, group) => sum + group.count, 0);
    return [{ ...selection, to: upTo(fitting) }, selection.filter ? 'all dead letters that fit' : plural(total, 'dead letter')];
  }

  function toolbar() {
    const positions = [...chosen];
    const disabled = positions.length === 0;
    return h('div.toolbar',
      button('Redrive selected', () => actions.redrive({ positions }), { symbol: 'replay', disabled }),
      button('Delete selected', () => actions.confirmDeletion({ positions }, plural(positions.length, 'dead letter')), { symbol: 'trash', disabled }),
      h('span.spacer.muted', !disabled && `${positions.length} selected`),
      narrowed() ? [
        button('Delete all that fit', () => actions.confirmDeletion(...allThatFit()), { kind: 'quiet' }),
        button('Redrive all that fit', () => actions.confirmRedrive(...allThatFit()), { kind: 'primary' }),
      ] : [
        button('Delete all', () => actions.confirmDeletion({}, 'all dead letters'), { kind: 'quiet' }),
        button('Redrive all', () => actions.redrive({}), { kind: 'primary' }),
      ]);
  }

  function checkbox(label, positions) {
    const checked = positions.every((position) => chosen.has(position));
    const onchange = () => choose(checked ? [...chosen].filter((position) => !positions.includes(position)) : [...chosen, ...positions]);
    return h('input', { type: 'checkbox', 'aria-label': label, checked, onchange });
  }

  function letterTable() {
    const all = checkbox('Select all on this page', shown.letters.map(({ position }) => position));
    const ifAdmin = (cell) => (may('admin') ? [cell] : []);
    const columns = [...ifAdmin([all, 'select']), 'Event', ['Reason', 'grow'], ['Attempts', 'number.optional'], ['Given up', 'muted.optional']];
    return table('Dead letters', columns, shown.letters.map((letter) => {
      const event = JSON.parse(letter.event);
      return {
        key: letter.position,
        cells: [
          ...ifAdmin(checkbox(`Select ${letter.position}`, [letter.position])),
          h('div.clip', h('button.row-link', { type: 'button', onclick: () => inspect(letter) }, event.type), h('span.aside.mono', event.id)),
          h('span', sentence(letter.reason)),
          letter.attempts,
          timestamp(letter.time),
        ],
      };
    }));
  }

  function inspect({ position, reason, event }) {
    dialog({
      title: `Dead letter ${position}`,
      wide: true,
      content: [h('p', sentence(reason)), jsonView(event), h('p', h('a', { href: href.events({ bus, position, subscription: id }) }, 'See its trace'))],
      action: 'Redrive',
      submit: may('admin') && (() => actions.redrive({ positions: [position] })),
    });
  }

  function watch(signal) {
    polling = poll({ signal, interval: REFRESH_MS, report }, load);
  }
  const narrowing = h('div.toolbar', box.element, chip, range.picker, range.inputs, box.problems);
  return { panel: h('section.card.dead-letters', narrowing, errors.element, causes, list, pages.element), view, watch };
}
