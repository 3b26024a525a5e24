// Keys that work on every page.

import { h } from '../lib/dom.js';
import { dialog } from './dialog.js';

const ACTIONS = new Map([
  ['/', { title: 'Search', run: () => document.querySelector('main input[type=search]')?.focus() }],
  ['j', { title: 'Next row', run: () => moveInRows(1) }],
  ['k', { title: 'Previous row', run: () => moveInRows(-1) }],
  ['?', { title: 'Show this list', run: showShortcuts }],
]);

function moveInRows(step) {
  const links = [...document.querySelectorAll('main .row-link')].filter((link) => link.checkVisibility());
  links[Math.max(links.indexOf(document.activeElement) + step, 0)]?.focus();
}

export function showShortcuts(sections) {
  const line = (title, ...keys) => [h('dt', title), h('dd', keys.map((key) => h('kbd', key)))];
  dialog({
    title: 'Keyboard shortcuts',
    content: h('dl.shortcuts',
      sections.map(({ title, key }) => line(`Go to ${title}`, 'g', key)),
      [...ACTIONS].map(([key, { title }]) => line(title, key)),
      line('Open the row', 'Enter'),
      line('Close a trace or a dialog', 'Esc')),
  });
}

/** `sections()` returns those that the caller is offered, each with its `key`. */
export function listenForShortcuts(sections) {
  let previous = '';
  addEventListener('keydown', (event) => {
    const typing = event.target.closest?.('input:not([type=checkbox], [type=radio]), textarea, select, dialog');
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const destination = previous === 'g' && sections().find(({ key }) => key === event.key);
    previous = event.key;
    if (destination) {
      location.hash = `#/${destination.section}`;
    } else if (ACTIONS.has(event.key)) {
      event.preventDefault();
      ACTIONS.get(event.key).run(sections());
    }
  });
}
