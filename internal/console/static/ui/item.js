// The frame of a page about one subscription, source or type.

import { request } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { href } from '../lib/routes.js';
import { seesBus } from '../lib/session.js';
import { dialog } from './dialog.js';
import { emptyState } from './layout.js';
import { errorSlot } from './notice.js';
import { toast } from './toast.js';

export const busLink = (bus) => (seesBus(bus) ? h('a', { href: href.events({ bus }) }, bus) : h('span', bus));

/**
 * Returns the frame's `elements`, and among them those for the page to fill: `health`, `facts`, `actions` and `summary`.
 * `report` is for the page's polling. `list` is the address of the page that lists such items.
 */
export function itemFrame({ noun, name, list }, signal) {
  const [health, facts, actions, summary] = [h('span'), h('p.facts'), h('div.actions'), h('div.stack')];
  const errors = errorSlot();
  const crumb = h('a.crumb', { href: list }, `${noun[0].toUpperCase()}${noun.slice(1)}s`);
  const header = h('header.page-header', h('div', crumb, h('div.title', h('h1', name), health), facts), actions);

  // An item that goes while it is shown stays on the page, under the error.
  function report(error) {
    const neverFound = error?.status === 404 && !facts.firstChild;
    errors.report(neverFound ? null : error);
    if (neverFound) {
      patch(summary, h('section.card', emptyState('search', `There is no such ${noun}`,
        ['It may have been deleted. ', h('a', { href: list }, `See all ${noun}s`)])));
    }
  }

  /** Asks before it deletes what is at the URL, and then goes to the list. `what` names that, if it is not the item itself. */
  function confirmDeletion(url, consequence, what = noun) {
    dialog({
      title: `Delete this ${what}?`,
      content: h('p', consequence),
      action: `Delete the ${what}`,
      kind: 'danger',
      async submit() {
        await request('DELETE', url);
        toast(what === noun ? 'Deleted ' : `Deleted the ${what} of `, h('b', name), '.');
        if (!signal.aborted) location.hash = list;
      },
    });
  }

  return { elements: [header, errors.element, summary], health, facts, actions, summary, report, confirmDeletion };
}
