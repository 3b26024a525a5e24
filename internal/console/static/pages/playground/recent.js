// Tries the playground's filter on the newest events of the log.

import { h, patch } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { latest } from '../../lib/tasks.js';
import { button } from '../../ui/controls.js';
import { LAST, matchShare, reasonList, warningNotices } from '../../ui/diagnosis.js';
import { card, timestamp } from '../../ui/layout.js';

/** Returns the card, and `outdate()`, which drops a result that no longer belongs to the filter. */
export function recentCard({ ask, onChosen, currentBus }, signal) {
  const body = h('div.pane-body.recent', { 'aria-live': 'polite' });
  const next = latest(signal);

  function outdate() {
    next();
    patch(body, h('p.muted', `See which of the bus’s newest ${count(LAST)} events this filter would have taken.`));
  }

  function sampleItem({ position, acceptedat, event }) {
    const { type, id } = JSON.parse(event);
    return h('li', { 'data-key': position },
      h('button', { type: 'button', title: 'Put this event into the editor', onclick: () => onChosen(event) },
        h('b', type), h('code.muted', id), timestamp(acceptedat)));
  }

  async function run() {
    const sample = await ask(['filters'], [['last', String(LAST)]], next());
    if (!sample) return patch(body, h('p.muted', 'Fix the filter first.'));
    if (sample.scanned === 0) return patch(body, h('p.muted', 'This bus has no events yet. Send the one above to have one.'));
    return patch(body,
      matchShare(sample),
      warningNotices(sample.warnings),
      reasonList(sample, (position) => href.events({ bus: currentBus(), position })),
      sample.count > 0 && h('section.matches', h('h3', 'Newest matches'), h('ul.samples', sample.samples.map(sampleItem))));
  }

  outdate();
  return { element: card('Recent events', button('Try on recent events', run), body), outdate };
}
