// The pieces that pages are laid out with.

import { h, uniqueID } from '../lib/dom.js';
import { clock, count } from '../lib/format.js';
import { icon } from './icons.js';

export function pageHeader(title, subtitle, ...actions) {
  return h('header.page-header', h('div', h('h1', title), subtitle && h('p', subtitle)), h('div.actions', actions));
}

/** Returns a titled box. `aside` goes at the right of its title. */
export const card = (title, aside, ...content) => h('section.card', h('header', h('h2', title), aside), content);

export function emptyState(symbol, title, text, ...more) {
  return h('div.empty', { 'data-key': title }, h('span.empty-icon', icon(symbol)), h('p.empty-title', title), h('p', text), more);
}

/** Returns a table. A column is its heading, or [heading, classes], whose classes go to each of its cells. */
export function table(label, columns, rows) {
  const described = columns.map((column) => (Array.isArray(column) ? [column[0], `.${column[1]}`] : [column, '']));
  return h('table', { 'aria-label': label },
    h('thead', h('tr', described.map(([heading, classes]) => h(`th${classes}`, { scope: 'col' }, heading)))),
    h('tbody', rows.map(({ key, cells, current }) => h('tr', { 'data-key': key, 'aria-current': current ? true : null },
      cells.map((cell, i) => h(`td${described[i][1]}`, cell))))));
}

/** Returns a count that fades when it is zero, and otherwise takes the tone. */
export const figure = (n, tone = 'plain') => h(`span.figure.${n === 0 ? 'zero' : tone}`, count(n));

/** Returns a strip of [label, figure, note] tiles. */
export function tiles(...items) {
  return h('dl.card.tiles', items.map(([label, value, note]) => h('div', h('dt', label), h('dd', value), h('dd.note', note))));
}

/** Returns a list of the [name, value] pairs that have a value. */
export const terms = (pairs) => h('dl.terms', pairs.filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));

export const timestamp = (time, show = clock) => h('time', { datetime: time, title: time }, show(time));

/**
 * Returns tabs over {name, label, panel} items. `onSelect(name)` is called for the first one shown too.
 * Panels stay in the page while hidden, so a form keeps what was typed.
 */
export function tabs(label, items, first, onSelect) {
  const buttons = items.map((item, i) => h('button', { type: 'button', role: 'tab', id: uniqueID(), onclick: () => choose(i) }, item.label));
  const panels = items.map(({ panel }, i) => h('div', { role: 'tabpanel', id: uniqueID(), 'aria-labelledby': buttons[i].id }, panel));
  function choose(index) {
    buttons.forEach((tab, i) => {
      tab.setAttribute('aria-controls', panels[i].id);
      Object.assign(tab, { ariaSelected: i === index, tabIndex: i === index ? 0 : -1 });
      panels[i].hidden = i !== index;
    });
    onSelect?.(items[index].name);
  }
  function onkeydown(event) {
    const step = { ArrowLeft: items.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const index = (buttons.indexOf(event.target) + step) % items.length;
    choose(index);
    buttons[index].focus();
  }
  choose(Math.max(items.findIndex(({ name }) => name === first), 0));
  return h('div.tabs', h('div', { role: 'tablist', 'aria-label': label, onkeydown }, buttons), panels);
}
