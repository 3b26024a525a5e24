// The controls of a search through events: its text or filter, its time range, and its progress.

import { h } from '../lib/dom.js';
import { isSQL } from '../lib/filtertext.js';
import { minutesAgo } from '../lib/format.js';
import { below } from '../lib/locate.js';
import { button, searchBox, select } from './controls.js';
import { problemList } from './fields.js';
import { emptyState } from './layout.js';

/**
 * Returns a search box, and `problems`, which goes below it. `refuse(error)` shows there what the bus finds wrong with the
 * typed filter, and returns false if the error is about something else. `refuse(null)` clears it.
 */
export function filterBox(label, placeholder, value, onInput) {
  const element = searchBox(label, value, onInput);
  const input = Object.assign(element.querySelector('input'), { placeholder });
  const problems = problemList(input);
  function refuse(error) {
    const faults = error?.errors?.filter(({ pointer }) => below('/filter', pointer) !== null) ?? [];
    problems.show(faults.map(({ detail, column }) => ({ tone: 'bad', detail, where: column && isSQL(input.value.trim()) && `Column ${column}` })));
    return faults.length > 0;
  }
  return { element, problems: problems.element, refuse };
}

export const mistakenSearch = () => emptyState('filter', 'The search has a mistake', 'The message above says what is wrong.');

const MINUTES_BACK = [['15', 'Last 15 minutes'], ['60', 'Last hour'], ['1440', 'Last day']];

// An input of this type holds the local time, without a zone.
function localTime(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? '' : new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/**
 * Returns the `picker` of a time range, and its two `inputs`, which show while there is one. `onChange` gets {from, to} as
 * RFC 3339 times or "". "Last hour" becomes a fixed time, so that a link or an action later means the same events.
 */
export function timeRange({ from, to }, onChange) {
  const range = { from, to };
  const bound = (name, label, fraction) => h('input', {
    type: 'datetime-local', step: 1, name, 'aria-label': label, max: '9999-12-31T23:59:59', value: localTime(range[name]),
    onchange({ target }) {
      range[name] = target.value && new Date(target.value).toISOString().replace('.000', fraction);
      onChange({ ...range });
    },
  });
  // Times are shown to the second, so the range takes in the whole of its last one.
  const [first, last] = [bound('from', 'From', ''), bound('to', 'To', '.999')];
  const inputs = h('div.range', { hidden: !from && !to }, h('label', h('span', 'From'), first), h('label', h('span', 'to'), last));

  const picker = select('Time range', [['', 'Any time'], ...MINUTES_BACK, ['between', 'Between…']], from || to ? 'between' : '', (choice) => {
    inputs.hidden = !choice;
    if (choice === 'between') return;
    Object.assign(range, { from: choice && minutesAgo(choice), to: '' });
    [first.value, last.value] = [localTime(range.from), ''];
    picker.value = choice && 'between';
    onChange({ ...range });
  });
  return { picker, inputs };
}

/** Returns the line of a search that is under way. Without `percent`, its bar shows only that it runs. */
export const searchProgress = (text, percent, stop) => h('div.searching', { 'data-key': 'searching' },
  h('span', text), h('progress', { value: percent, max: 100, 'aria-label': 'Progress of the search' }), button('Stop', stop, { symbol: 'cross' }));
