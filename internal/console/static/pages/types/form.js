// Declares a type, or edits its declaration.

import { APIError, unlessMissing } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { declareType, readType } from '../../lib/eventtypes.js';
import { compact } from '../../lib/json.js';
import { dialog } from '../../ui/dialog.js';
import { fieldRows, placeError } from '../../ui/fields.js';
import { jsonMember, nameField, readyToSend, textMember, wide, withMembers } from '../../ui/members.js';
import { toast } from '../../ui/toast.js';
import { VALIDATIONS } from './wording.js';

const declarationOf = (type) => JSON.stringify(type?.declared ? [type.description, type.schema, type.validation] : null);

/** Opens the form for the type `known`, or with null for one that the user names. `onSaved` gets the type's name. */
export function declareDialog(bus, known, onSaved) {
  const name = nameField({ label: 'Type', pointer: '/type', placeholder: 'order.paid' });
  const description = wide(textMember('Description', '/description', { rows: 2, placeholder: 'What happened, and who says so' }));
  const schema = jsonMember('Schema', '/schema', {
    placeholder: '{"type": "object", "required": ["total"]}',
    hint: ['A JSON Schema for the event’s data. The first of its ', h('code', 'examples'), ' is the type’s example until an event is seen.'],
  });
  const validation = wide(textMember('Validation', '/validation', {
    choices: [...VALIDATIONS].map(([value, { title, effect }]) => [value, `${title}: ${effect}`]), absent: 'off',
  }));
  description.load(JSON.stringify(known?.description) ?? '');
  schema.load(known?.schema ?? '');
  validation.load(JSON.stringify(known?.validation) ?? '');
  const members = [description, schema, validation];
  const fields = known ? members : [name, ...members];

  // A PUT replaces whatever is declared, so this looks first for a declaration that the user has not seen.
  async function refuseToOverwrite(type) {
    if (declarationOf(await unlessMissing(readType(bus, type))) === declarationOf(known)) return;
    if (known) throw new APIError(412, 'Someone else has changed this declaration, so nothing was saved. Open the form again to see their version.');
    throw new APIError(409, 'The type is declared already.', [{ pointer: '/type', detail: 'This type is declared already. Edit it on its own page.' }]);
  }

  dialog({
    title: known?.declared ? 'Edit the declaration' : 'Declare a type',
    wide: true,
    content: [h('p', known ? ['Of ', h('b', known.type), ', on the bus '] : 'On the bus ', h('b', bus), '.'), fieldRows(fields)],
    action: known?.declared ? 'Save changes' : 'Declare the type',
    ready: () => readyToSend(fields),
    place: (error) => placeError(fields, error),
    async submit() {
      const type = known?.type ?? name.input.value.trim();
      const body = compact(withMembers('{}', members));
      await refuseToOverwrite(type);
      await declareType(bus, type, body);
      toast('Saved.');
      onSaved(type);
    },
  });
}
