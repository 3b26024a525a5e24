// The playground's list of examples: its own, and an event of each type that the bus knows.

import { h } from '../../lib/dom.js';
import { listTypes } from '../../lib/eventtypes.js';
import { latest, poll } from '../../lib/tasks.js';
import { select } from '../../ui/controls.js';
import { errorText } from '../../ui/notice.js';
import { EXAMPLES } from './examples.js';

// Each type comes with its example, so a longer list would be slow to load as well as to read.
const MAX_TYPES = 100;
const RETRY_MS = 5000;

/** Returns the drop-down list, and `offerTypesOf(bus)`. */
export function examplePicker({ onExample, onType }, signal) {
  const types = h('optgroup');
  const element = select('Examples', [['', 'Examples'], ...EXAMPLES.map(({ title }, i) => [String(i), title])], '', (value) => {
    if (types.contains(element.selectedOptions[0])) onType(element.selectedOptions[0].dataset.type);
    else if (value) onExample(EXAMPLES[value]);
    element.selectedIndex = 0;
  });
  element.classList.add('examples');
  element.append(types);

  const remark = (text) => h('option', { disabled: true }, text);
  const nextBus = latest(signal);
  let offered;

  function offerTypesOf(bus) {
    if (bus === offered) return;
    offered = bus;
    types.label = `Events of the types on ${bus}`;
    types.replaceChildren();
    const report = (error) => error && types.replaceChildren(remark(errorText(error)));
    poll({ signal: nextBus(), interval: RETRY_MS, report }, async (run) => {
      const { value, next } = await listTypes(bus, { limit: MAX_TYPES }, run);
      const options = value.filter(({ example }) => example).map(({ type }) => h('option', { 'data-type': type }, type));
      if (next) options.push(remark('The Types page has more'));
      types.replaceChildren(...(options.length > 0 ? options : [remark('None yet')]));
      return false;
    });
  }
  return { element, offerTypesOf };
}
