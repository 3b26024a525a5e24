// Event types as a customer reads them: a name, what it means, and an example on request.

import { h, patch } from '../lib/dom.js';
import { jsonView } from '../ui/code.js';
import { searchBox } from '../ui/controls.js';

// A shorter list is taken in at a glance.
const SEARCHED_FROM = 9;

// Colouring JSON is slow, so an example is drawn only once it is opened.
function exampleOf({ type, example }) {
  const ontoggle = ({ target }) => target.children.length === 1 && target.append(jsonView(example));
  return example && h('details', { ontoggle }, h('summary', { 'aria-label': `Example of ${type}` }, 'Example'));
}

/** Returns the list, with a search if it is long. `control(type)` may return a checkbox, which the name then labels. */
export function typeList(types, control) {
  const rows = types.map((one) => h('li',
    h(control ? 'label' : 'div', control?.(one.type), h('span', h('code', one.type), one.description && h('span.muted', one.description))),
    exampleOf(one)));
  const nothing = h('p.muted', { role: 'status' });
  function search(text) {
    rows.forEach((row, i) => { row.hidden = !`${types[i].type} ${types[i].description ?? ''}`.toLowerCase().includes(text.toLowerCase()); });
    patch(nothing, rows.every(({ hidden }) => hidden) && 'No event type fits this search.');
  }
  // In a form, Enter in the search box would otherwise save the endpoint.
  const onkeydown = (event) => { if (event.key === 'Enter') event.preventDefault(); };
  return h('div.type-list',
    types.length >= SEARCHED_FROM && h('div.toolbar', { onkeydown }, searchBox('Search the event types', '', search)),
    h('ul', { 'aria-label': 'Event types' }, rows), nothing);
}
