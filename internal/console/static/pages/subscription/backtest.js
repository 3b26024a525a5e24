// Shows what the unsaved edits of a subscription would have done with recent events.

import { request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { object } from '../../lib/json.js';
import { href } from '../../lib/routes.js';
import { latest, sleep } from '../../lib/tasks.js';
import { LAST, warningNotices } from '../../ui/diagnosis.js';
import { badge } from '../../ui/health.js';
import { errorText } from '../../ui/notice.js';

// A backtest reads the log, so it waits for a longer pause in typing than a search does.
const TYPING_PAUSE_MS = 400;

const KINDS = [
  { name: 'gained', tone: 'good', lead: 'until now, ' },
  { name: 'lost', tone: 'bad', lead: '' },
  { name: 'reshaped', tone: 'warn', lead: '' },
];

/**
 * Returns the element, and `update(members)` for the edited [name, JSON text] pairs. None hides it, and null says that
 * the edits are not JSON yet.
 */
export function backtestPanel({ id, bus }, signal) {
  const element = h('div.backtest', { 'aria-live': 'polite' });
  const next = latest(signal);
  const note = (text) => patch(element, h('p.muted', text));
  let asked = '[]';

  function sampleItem({ name, tone, lead }, { position, event, detail }) {
    return h('li', badge(tone, name), h('a', { href: href.events({ bus, position, subscription: id }) }, JSON.parse(event).type), detail && h('span.muted', lead, detail));
  }

  function show(answer) {
    if (answer.scanned === 0) return note('This bus has no events to try the change on.');
    const totals = [`On the newest ${plural(answer.scanned, 'event')}: `,
      KINDS.map(({ name, tone }) => [badge(answer[name].count > 0 ? tone : 'neutral', `${count(answer[name].count)} ${name}`), ' '])];
    const samples = KINDS.flatMap((kind) => answer[kind.name].samples.map((sample) => sampleItem(kind, sample)));
    return patch(element,
      samples.length > 0 ? h('details', h('summary', totals), h('ul', samples)) : h('p', totals),
      answer.uncompared > 0 && h('p.muted', `There was no time to compare the outputs for ${plural(answer.uncompared, 'event')}, so more may be reshaped.`),
      warningNotices(answer.warnings.filter(({ pointer }) => /^\/(filters|transformer)/.test(pointer))));
  }

  async function run(members, running) {
    try {
      await sleep(TYPING_PAUSE_MS, running);
      const body = object([['subscription', JSON.stringify(id)], ['last', String(LAST)], ...members]);
      show((await request('POST', 'evaluate', { body, signal: running })).value);
    } catch (error) {
      if (!running.aborted) note(`The change was not tried on recent events. ${errorText(error)}`);
    }
  }

  function update(members) {
    if (JSON.stringify(members) === asked) return;
    asked = JSON.stringify(members);
    const running = next();
    if (!members) {
      note('The change is tried on recent events as soon as it is valid JSON.');
    } else if (members.length === 0) {
      patch(element);
    } else {
      note('Trying the change on recent events…');
      run(members, running);
    }
  }

  return { element, update };
}
