// What the replicas have found missing or unreadable in the store.

import { h } from '../../lib/dom.js';
import { fromNow, plural, sentence } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { notice } from '../../ui/notice.js';

const SHOWN = 4;

/** Returns a notice of the newest findings, or nothing if there are none. */
export function damageNotice(findings = []) {
  return findings.length > 0 && notice('bad',
    h('p', h('b', 'Damage was found in the store')),
    h('ul.findings', findings.slice(0, SHOWN).map(findingItem)),
    findings.length > SHOWN && h('p', h('code', 'eventbus damage'), ` lists ${plural(findings.length - SHOWN, 'more finding')}.`));
}

function findingItem({ time, kind, bus, subscription, detail, cost }) {
  return h('li',
    h('p', `${sentence(detail)}.`, cost && ` ${sentence(cost)}.`),
    h('p.hint', kind, bus && ` · bus ${bus}`,
      subscription && [' · ', h('a', { href: href.subscription(subscription) }, subscription)], ` · ${fromNow(time)}`));
}
