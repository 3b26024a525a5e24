// Form fields that can show the bus's complaints about them.
//
// A field has an `element`, its `input` if it has just one, the `pointer` to its place in the request, and
// `annotate({errors, warnings})`, which shows {pointer, detail, column} problems whose pointers are relative to that place.

import { h, patch, uniqueID } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { below } from '../lib/locate.js';
import { icon } from './icons.js';

/** Returns the list of problems under an input, and `show(problems)` for {tone, where, detail} items. */
export function problemList(input) {
  const element = h('ul.problems', { id: uniqueID(), 'aria-live': 'polite' });
  input.setAttribute('aria-describedby', element.id);
  function show(problems) {
    input.ariaInvalid = problems.some(({ tone }) => tone === 'bad');
    patch(element, problems.map(({ tone, where, detail }) => h(`li.${tone}`, icon('alert'), h('span', where && h('b', `${where}: `), sentence(detail)))));
  }
  return { element, show };
}

/** Returns the errors and warnings as one list, each with its tone. */
export const toned = ({ errors = [], warnings = [] }) => [
  ...errors.map((problem) => ({ ...problem, tone: 'bad' })),
  ...warnings.map((problem) => ({ ...problem, tone: 'warn' })),
];

/**
 * Returns a labelled input: a drop-down list with `choices`, each a value or [value, text]; several lines with `rows`; and
 * otherwise one line.
 */
export function textField({ label, pointer, hint, choices, rows, ...attributes }) {
  const tag = choices ? 'select' : rows ? 'textarea' : 'input';
  const input = h(tag, { id: uniqueID(), name: pointer.slice(1), rows, autocomplete: 'off', spellcheck: 'false', ...attributes },
    choices?.map((choice) => (Array.isArray(choice) ? h('option', { value: choice[0] }, choice[1]) : h('option', choice))));
  const problems = problemList(input);
  const note = hint && h('p.hint', { id: uniqueID() }, hint);
  if (note) input.setAttribute('aria-describedby', `${problems.element.id} ${note.id}`);
  return {
    element: h('div.field', h('label', { for: input.id }, label), input, problems.element, note),
    input,
    pointer,
    annotate: (notes = {}) => problems.show(toned(notes)),
  };
}

/** Lays fields out side by side, in as many rows as they need. */
export const fieldRows = (fields) => h('div.form-fields', fields.map(({ element }) => element));

/**
 * Shows each problem at the first field that it points into, and clears the other fields.
 * `marks` holds editors' highlights by field. Returns whether there were errors and all of them found a field.
 */
export function annotateFields(fields, { errors = [], warnings = [] }, marks = new Map()) {
  const owner = (problem) => fields.find(({ pointer }) => below(pointer, problem.pointer) !== null);
  for (const field of fields) {
    const own = (problems) => problems.filter((problem) => owner(problem) === field)
      .map((problem) => ({ ...problem, pointer: below(field.pointer, problem.pointer) }));
    field.annotate({ errors: own(errors), warnings: own(warnings), marks: marks.get(field) });
  }
  return errors.length > 0 && errors.every(owner);
}

/** Moves the focus to the first field that shows an error, and unfolds every one that does. */
export function focusError(fields) {
  const inputs = fields.flatMap(({ element }) => [...element.querySelectorAll('[aria-invalid=true]')]).filter((input) => !input.closest('[hidden]'));
  for (const input of inputs) input.closest('details')?.setAttribute('open', '');
  inputs[0]?.focus();
}

/** Shows a refusal at the fields that it is about and moves the focus to the first. Returns false if it is not theirs. */
export function placeError(fields, error) {
  const placed = annotateFields(fields, error);
  focusError(fields);
  return placed;
}
