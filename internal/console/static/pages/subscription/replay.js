// Starts a replay and shows how far it has come.

import { request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { count, minutesAgo, plural } from '../../lib/format.js';
import { button } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { placeError, textField } from '../../ui/fields.js';
import { badge } from '../../ui/health.js';

const MINUTES_BACK = [['Last 15 minutes', 15], ['Last hour', 60], ['Last day', 24 * 60]];

export function replayDialog(url, onStarted) {
  const from = textField({ label: 'From', pointer: '/from', hint: 'earliest, a time such as 2030-01-31T09:00:00Z, or a position such as 42-0.' });
  const to = textField({ label: 'To', pointer: '/to', placeholder: 'latest' });
  const preset = (label, value) => button(label, () => { from.input.value = value(); });
  dialog({
    title: 'Replay events',
    content: [
      h('p', 'Events in this range that pass the filter are delivered again, within the subscription’s limits.'),
      from.element,
      h('div.presets', MINUTES_BACK.map(([label, minutes]) => preset(label, () => minutesAgo(minutes))), preset('Everything', () => 'earliest')),
      to.element,
    ],
    action: 'Start the replay',
    place: (error) => placeError([from, to], error),
    async submit() {
      await request('POST', `${url}/replay`, { body: JSON.stringify({ from: from.input.value.trim(), to: to.input.value.trim() || undefined }) });
      onStarted();
    },
  });
}

export function replayProgress({ state, from, to, position, matched, settled }) {
  // A position begins with a number that grows along the log.
  const [first, last, reached] = [from, to, position].map((text) => parseInt(text, 10));
  const scanned = state === 'scanning' ? Math.max(reached - first, 0) / Math.max(last - first, 1) : 1;
  const share = state === 'done' ? 1 : scanned * (matched > 0 ? settled / matched : 1);
  return h('section.card.replay', { 'aria-label': 'Replay' },
    h('b', 'Replay'),
    state === 'done' ? badge('good', 'Done') : badge('info', state === 'scanning' ? `Scanning, ${Math.floor(100 * scanned)}%` : 'Delivering'),
    h('progress', { value: share, 'aria-label': 'Progress of the replay' }),
    h('span.muted', `${count(settled)} of ${plural(matched, 'event')} settled`));
}
