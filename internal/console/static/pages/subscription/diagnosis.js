// Says why a subscription gets nothing, or less than it should.

import { request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, fromNow } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { button } from '../../ui/controls.js';
import { LAST, matchShare, reasonList, warningNotices } from '../../ui/diagnosis.js';
import { publishCommand } from '../../ui/firststeps.js';
import { card, emptyState } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';

const RETRY_MS = 5000;

/** Returns the tab's panel, and `watch(signal)`, which makes a new diagnosis each time that it is shown. */
export function diagnosisTab({ id, bus }) {
  const body = h('div.diagnosis', { 'aria-live': 'polite' });
  const errors = errorSlot();
  const trace = (position) => href.events({ bus, position, subscription: id });
  let polling;

  function findings(sample) {
    if (sample.scanned === 0) return emptyState('inbox', 'This bus has no events', bus !== SYSTEM_BUS && 'Check that the producers send to it, or publish one.', publishCommand(bus));
    const [newest] = sample.samples;
    return [
      matchShare(sample),
      newest && h('p', `The last match came ${fromNow(newest.acceptedat)}. `, h('a', { href: trace(newest.position) }, 'See what became of it')),
      warningNotices(sample.warnings),
      reasonList(sample, trace),
    ];
  }

  function watch(signal) {
    // This reads the log, so it is repeated only after a failure or when asked for.
    polling = poll({ signal, interval: RETRY_MS, report: errors.report }, async (run) => {
      const { value } = await request('POST', 'evaluate', { body: JSON.stringify({ subscription: id, last: LAST }), signal: run });
      patch(body, findings(value));
      return false;
    });
  }

  const again = button('Try again', () => polling.refresh(), { symbol: 'replay', kind: 'quiet' });
  return { panel: card(`The filter, tried on up to ${count(LAST)} of the newest events`, again, errors.element, body), watch };
}
