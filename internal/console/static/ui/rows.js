// Members (see members.js) that are edited as a list of rows, which the user adds and removes.

import { h, uniqueID } from '../lib/dom.js';
import { entries, object } from '../lib/json.js';
import { below } from '../lib/locate.js';
import { button, iconButton } from './controls.js';
import { problemList, toned } from './fields.js';
import { member, wide } from './members.js';

/** Returns a one-line input for a row. */
export const rowInput = (label, value, attributes) => h('input',
  { 'aria-label': label, value, autocomplete: 'off', spellcheck: 'false', ...attributes });

/**
 * Returns a member whose rows each hold an array of texts, one for each of the row's inputs.
 *
 * - `cells(texts)` returns a row's elements. It is given no texts for a new row.
 * - `read(json)` returns the rows of a stored value, and `write(rows)` the JSON text of those that are not blank.
 * - `step(texts, index)` returns the step of a JSON pointer that leads to a row.
 * - `mistake(texts, earlierRows)` may return why a row cannot be sent.
 */
export function rowsMember({ label, pointer, noun, hint, cells, read, write, step, mistake }) {
  const [title, list] = [h('span.label', { id: uniqueID() }, label), h('div.rows')];
  const add = button(`Add a ${noun}`, () => list.appendChild(row([])).querySelector('input').focus(), { symbol: 'plus' });
  const problems = problemList(add);
  const buttons = h('div.presets', add);
  const element = h('div.field', { role: 'group', 'aria-labelledby': title.id, 'data-name': pointer.slice(1) },
    title, list, problems.element, buttons, hint && h('p.hint', hint));

  function row(texts) {
    const line = h('div.row', cells(texts), iconButton('cross', `Remove the ${noun}`, () => {
      line.remove();
      add.focus();
      element.dispatchEvent(new Event('input', { bubbles: true }));
    }));
    return line;
  }

  const textsOf = (line) => [...line.querySelectorAll('input')].map(({ value }) => value);
  const filled = () => [...list.children].filter((line) => textsOf(line).some((text) => text.trim()));
  const rows = () => filled().map(textsOf);
  const show = (all) => list.replaceChildren(...all.map(row));

  // A problem that has a `line` marks that row, and one that has none marks the whole field.
  function mark(found) {
    problems.show(found);
    const faulty = found.filter(({ tone }) => tone === 'bad').map(({ line }) => line?.querySelector('input:not([type=hidden])') ?? add);
    for (const control of [...list.querySelectorAll('input'), add]) control.ariaInvalid = faulty.includes(control);
  }

  function annotate(notes = {}) {
    const lineAt = (place) => filled().find((line, i) => below(`/${step(textsOf(line), i)}`, place) !== null);
    mark(toned(notes).map((problem) => ({ ...problem, line: lineAt(problem.pointer) })));
  }

  function check() {
    const all = rows();
    const found = filled().map((line, i) => ({ tone: 'bad', line, detail: mistake?.(all[i], all.slice(0, i)) })).filter(({ detail }) => detail);
    mark(found);
    return found.length === 0;
  }

  const field = { element, buttons, label, pointer, annotate, check, draft: () => JSON.stringify(rows()), restore: (draft) => show(JSON.parse(draft)) };
  return wide(member(field, (json) => show(json ? read(json) : []), () => (rows().length > 0 ? write(rows()) : '')));
}

/** Returns a member for an object of texts, with a row for each name and its value. `example` is such a pair. */
export function pairsMember(label, pointer, { noun, hint, example }) {
  return rowsMember({
    label, pointer, noun, hint,
    cells: ([name, value]) => [
      rowInput(`Name of the ${noun}`, name, { placeholder: example[0] }),
      rowInput(`Value of the ${noun}`, value, { placeholder: name === undefined && example[1] }),
    ],
    read: (json) => entries(json).map(([name, value]) => [name, JSON.parse(value)]),
    write: (rows) => object(rows.map(([name, value]) => [name.trim(), JSON.stringify(value)])),
    step: ([name]) => name.trim().replaceAll('~', '~0').replaceAll('/', '~1'),
    mistake([name], earlier) {
      if (!name.trim()) return `Give the ${noun} a name, or remove its row.`;
      return earlier.some(([other]) => other.trim() === name.trim()) && `The ${noun} ${name.trim()} is there twice. Remove one.`;
    },
  });
}
