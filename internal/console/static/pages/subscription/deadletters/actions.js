// Redrives and deletes dead letters.
//
// A selection is {positions}, or any of {cause, status, from, to, filter} as the list's query has them. An empty one is all.

import { request } from '../../../lib/api.js';
import { h } from '../../../lib/dom.js';
import { count, moment, plural } from '../../../lib/format.js';
import { object } from '../../../lib/json.js';
import { dialog } from '../../../ui/dialog.js';
import { terms } from '../../../ui/layout.js';
import { toast, toastWarning } from '../../../ui/toast.js';
import { causeName } from './causes.js';

const selectionTerms = ({ cause, status, from, to, filter }) => (cause || status || from || to || filter) && terms([
  ['Cause', causeName({ cause, status })],
  ['Given up from', from && moment(from)],
  ['Given up until', to && moment(to)],
  ['Filter', filter && h('code', filter)],
]);

/** Returns the actions, which call `onDone`. In a confirmation, `what` names the selection, such as "3 dead letters". */
export function deadLetterActions(url, onDone) {
  // A redrive may take as long as the sink does.
  async function redrive({ status, filter, ...rest }) {
    const members = Object.entries(rest).map(([name, value]) => [name, value && JSON.stringify(value)]);
    const body = object([...members, ['status', status], ['filter', filter]]);
    const { value } = await request('POST', `${url}/deadletters/redrive`, { body, noTimeout: true });
    const begun = `Redriving ${plural(value.redriven, 'dead letter')}.`;
    if (value.remaining > 0) {
      toastWarning(`${begun} ${count(value.remaining)} remaining: the subscription is not delivering fast enough for the room in its bus’s log, `
        + 'or the bus is stopping. Redrive again once it delivers.');
    } else {
      toast(begun);
    }
    onDone();
  }

  function confirmRedrive(selection, what) {
    dialog({
      title: `Redrive ${what}?`,
      content: [h('p', 'Each is sent again, within the subscription’s limits. One that fails again comes back here.'), selectionTerms(selection)],
      action: 'Redrive',
      submit: () => redrive(selection),
    });
  }

  function confirmDeletion(selection, what) {
    const { positions, ...selectors } = selection;
    dialog({
      title: `Delete ${what}?`,
      content: [h('p', 'A deleted dead letter cannot be redriven. Its event can still be replayed while the log keeps it.'), selectionTerms(selection)],
      action: 'Delete',
      kind: 'danger',
      async submit() {
        const { value } = await request('DELETE', `${url}/deadletters`, { query: { position: positions, ...selectors }, noTimeout: true });
        toast(`Deleted ${plural(value.deleted, 'dead letter')}.`);
        onDone();
      },
    });
  }

  return { redrive, confirmRedrive, confirmDeletion };
}
