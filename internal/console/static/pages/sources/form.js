// Creates a source, or edits one.

import { path, read } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { homeBus } from '../../lib/session.js';
import { dialog } from '../../ui/dialog.js';
import { fieldRows, placeError } from '../../ui/fields.js';
import { nameField, readyToSend } from '../../ui/members.js';
import { toast } from '../../ui/toast.js';
import { writeSource } from './api.js';
import { sourceFields } from './fields.js';
import { GENERIC, NATS, publicURL } from './kinds.js';

/** Opens the form for `source`, or with null for a new one. `onSaved` gets its name, and its secret if that was made up. */
export async function sourceDialog(source, onSaved, signal) {
  const buses = await read('buses', signal);
  const form = sourceFields(source ?? { kind: 'github', bus: homeBus() }, buses.map(({ name }) => name));
  const [nameHint, templateHint] = [h('span'), h('p.hint')];
  const name = nameField({ label: 'Name', pointer: '/name', placeholder: 'repo', hint: nameHint });
  const shown = () => (source ? form.shown() : [name, ...form.shown()]);
  const shape = h('details.more', { open: Boolean(source?.attributes || source?.split) },
    h('summary', 'Attributes and splitting'), templateHint, fieldRows(form.shape));

  // Some senders hand out their secret only once they have the URL, so the form shows that before the source exists.
  function explain() {
    const kind = form.kind.input.value;
    const url = publicURL(path`/sources/${name.input.value.trim() || 'NAME'}/events`);
    patch(nameHint, 'It cannot change later.', kind !== NATS && [' The sender will post to ', h('code', url.href)]);
    patch(templateHint, 'Each is a template, such as ', h('code', 'alert.<$.data.status>'), ', ', h('code', '<$.headers.x-request-id>'),
      kind === NATS && [' or ', h('code', '<$.subject>')], '. An empty field keeps the attribute that this kind of source gives.');
  }
  name.input.addEventListener('input', explain);
  form.kind.input.addEventListener('input', () => {
    explain();
    // No vendor's rules say what the events of these kinds are called.
    if ([GENERIC, NATS].includes(form.kind.input.value)) shape.open = true;
  });
  explain();

  dialog({
    title: source ? `Edit ${source.name}` : 'New source',
    wide: true,
    content: [fieldRows([...(source ? [] : [name]), ...form.identity, ...form.access]), shape],
    action: source ? 'Save changes' : 'Create the source',
    ready: () => readyToSend(shown()),
    place: (error) => placeError(shown(), error),
    async submit() {
      const [saved, madeUp] = [source?.name ?? name.input.value.trim(), form.madeUp()];
      await writeSource(saved, source, form.build());
      toast(source ? 'Saved ' : 'Created ', h('b', saved), '.');
      onSaved(saved, madeUp);
    },
  });
}
