// Fields (see fields.js) that each edit one member of a JSON object. What the user does not touch is written back exactly
// as it was read, and an empty field leaves its member out, which means its default.

import { h } from '../lib/dom.js';
import { format, put } from '../lib/json.js';
import { editor } from './editor.js';
import { focusError, textField } from './fields.js';

// How a field's text comes from JSON and goes back.
const STRING = { show: JSON.parse, write: JSON.stringify };
// What is not a number goes as a string, so that the bus says what is wrong with it.
export const NUMBER = { show: String, write: (text) => (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) ? text : JSON.stringify(text)) };
export const LINES = {
  show: (json) => JSON.parse(json).join('\n'),
  write: (text) => JSON.stringify(text.split('\n').map((line) => line.trim()).filter(Boolean)),
};

/**
 * Makes a field a member, which adds its `keys`, `load(json)`, `touched()`, and two JSON texts: `stored()` and the
 * edited `json()`. `draft()` returns what is typed, as a string that `restore(draft)` takes. A field with several inputs
 * brings those two itself.
 */
export function member(field, show, write) {
  const { draft = () => field.input.value, restore = (text) => { field.input.value = text; } } = field;
  let [source, shown] = ['', draft()];
  const touched = () => draft() !== shown;
  return {
    ...field,
    keys: field.pointer.split('/').slice(1),
    load(json) {
      show(json);
      [source, shown] = [json, draft()];
    },
    draft,
    restore,
    touched,
    stored: () => source,
    json: () => (touched() ? write() : source),
  };
}

/** Returns a member that is edited as text. `absent` is what to show for a default that the bus leaves out. */
export function textMember(label, pointer, { codec = STRING, absent = '', ...options } = {}) {
  const field = textField({ label, pointer, ...options });
  const { input } = field;
  function show(json) {
    const value = json ? codec.show(json) : absent;
    if (options.choices && ![...input.options].some((option) => option.value === value)) input.append(h('option', value));
    input.value = value;
  }
  return member({ ...field, label }, show, () => input.value.trim() && codec.write(input.value.trim()));
}

/** Gives a field a row of its own. */
export function wide(field) {
  field.element.classList.add('wide');
  return field;
}

/** Gives a field a `check()`, which shows the problem that `find(text)` returns for its text, if there is one. */
export function checked(field, find) {
  function check() {
    const detail = find(field.input.value.trim());
    if (detail) field.annotate({ errors: [{ detail }] });
    return !detail;
  }
  return { ...field, check };
}

/** Returns a field for the name that a thing has in its URL. A browser takes "." and ".." there for steps in the path. */
export const nameField = (options) => wide(checked(textField(options),
  (name) => (name === '' ? 'Enter a name.' : /^\.\.?$/.test(name) && 'A name needs more than dots.')));

/** Returns a member that is edited as JSON. */
export function jsonMember(label, pointer, { placeholder, hint }) {
  const field = editor({ label, pointer, placeholder });
  const element = h('div.field', h('label', { for: field.input.id }, label), field.element, hint && h('p.hint', hint));
  return wide(member({ ...field, label, element }, (json) => field.set(json && format(json)), field.text));
}

/** Returns the members for a subscription's filters and its transformer. */
export const selectionMembers = () => ({
  filters: jsonMember('Filters', '/filters', { placeholder: 'None: every event matches.', hint: ['Such as ', h('code', '[{"sql": "data.total > 100"}]')] }),
  transformer: jsonMember('Transformer', '/transformer', { placeholder: 'None: events are delivered as they are.' }),
});

/** Returns whether every field passes its own check, such as that it holds JSON. Mistakes are shown at their fields, in place of earlier problems. */
export function wellFormed(fields) {
  for (const field of fields) field.annotate();
  return fields.every((field) => field.check?.() ?? true);
}

/** Like wellFormed, for a form that is about to be sent: it also moves the focus to a mistake. */
export function readyToSend(fields) {
  const sound = wellFormed(fields);
  focusError(fields);
  return sound;
}

/** Returns the JSON text of an object with the members put into it. */
export const withMembers = (base, members) => members.reduce((body, { keys, json }) => put(body, keys, json()), base);
