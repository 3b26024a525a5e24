// What the playground shows of an evaluation: the verdict with its clauses, and what would be delivered.

import { h, patch } from '../../lib/dom.js';
import { jsonView } from '../../ui/code.js';
import { explanationTree } from '../../ui/explanation.js';
import { badge } from '../../ui/health.js';
import { card } from '../../ui/layout.js';
import { notice } from '../../ui/notice.js';

/** Returns the cards, `show(evaluation)`, and `wait(why)` for when there is none. */
export function resultCards() {
  const verdict = h('span.verdict', { role: 'status' });
  const [reasons, output] = [h('div.pane-body'), h('div.pane-body.output')];
  const note = (text) => h('p.muted', text);

  function outputOf({ output: event, dropped, error }) {
    if (event) return jsonView(event);
    if (dropped) return note('The transformer drops this event, so nothing is delivered.');
    if (error?.step) return notice('bad', h('p', h('b', 'This event would become a dead letter.')), h('p', h('code', error.step), ': ', error.detail));
    if (error) return notice('warn', error.detail);
    return note('The event does not match, so nothing is delivered.');
  }

  return {
    elements: [card('Result', verdict, reasons), card('What is delivered', null, output)],
    show(evaluation) {
      const { matched, explanation } = evaluation;
      patch(verdict, matched ? badge('good', 'Matches') : badge('bad', 'Does not match'));
      patch(reasons, (!matched || !explanation.children) && h('p.reason', explanation.summary), explanationTree(explanation));
      patch(output, outputOf(evaluation));
    },
    wait(why) {
      patch(verdict, badge('neutral', 'Not evaluated'));
      patch(reasons, note(why));
      patch(output, note('Nothing to show yet.'));
    },
  };
}
