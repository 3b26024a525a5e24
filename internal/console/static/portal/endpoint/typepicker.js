// The field in which a customer picks an endpoint's event types.

import { h, uniqueID } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { latest, poll } from '../../lib/tasks.js';
import { problemList, toned } from '../../ui/fields.js';
import { errorSlot } from '../../ui/notice.js';
import { eventTypes } from '../api.js';
import { typeList } from '../typelist.js';

const RETRY_MS = 5000;

/**
 * Returns a member (see ui/members.js) with `offer(bus)`, which lists that bus's types. `stored` has the types of the endpoint
 * that is edited, which stay on offer even if the bus does not list them. None means all, and null is for a new endpoint.
 */
export function typePicker(stored, signal) {
  const chosen = new Set(stored);
  const [title, tally, list] = [h('span.label', { id: uniqueID() }, 'Events to send'), h('span.muted'), h('div.picked')];
  const radio = (value, checked) => h('input', { type: 'radio', name: 'events', value, checked, onchange: refresh });
  const [all, some] = [radio('all', stored?.length === 0), radio('some', stored?.length !== 0)];
  const [problems, errors] = [problemList(some), errorSlot()];
  const nextBus = latest(signal);

  function refresh() {
    list.hidden = all.checked;
    tally.textContent = some.checked && chosen.size > 0 ? `${count(chosen.size)} chosen` : '';
    problems.show([]);
  }

  const checkbox = (type) => h('input', {
    type: 'checkbox', value: type, checked: chosen.has(type),
    onchange({ target }) {
      if (target.checked) chosen.add(type);
      else chosen.delete(type);
      refresh();
    },
  });

  function offer(bus) {
    if (!stored) chosen.clear();
    list.replaceChildren();
    refresh();
    poll({ signal: nextBus(), interval: RETRY_MS, report: errors.report }, async (run) => {
      if (list.firstChild) return false; // The tab is shown again.
      const listed = await eventTypes(bus, run);
      const unlisted = (stored ?? []).filter((type) => !listed.some((one) => one.type === type)).map((type) => ({ type }));
      // What the endpoint has now comes first, so that it is seen without scrolling.
      const types = [...unlisted, ...listed].sort((a, b) => chosen.has(b.type) - chosen.has(a.type));
      list.append(types.length > 0 ? typeList(types, checkbox) : h('p.muted', 'There are no event types to choose from yet.'));
      if (types.length === 0) all.checked = true;
      list.hidden = all.checked;
      return false;
    });
  }

  const annotate = (notes = {}) => problems.show(toned(notes));
  function check() {
    const sound = all.checked || chosen.size > 0;
    if (!sound) annotate({ errors: [{ detail: 'Choose at least one event type, or all events.' }] });
    return sound;
  }
  const json = () => (all.checked ? '' : JSON.stringify([...chosen]));

  const element = h('div.field', { role: 'group', 'aria-labelledby': title.id }, title,
    h('label.option', all, h('span', 'All events', h('span.muted', 'Also those of types that are added later'))),
    h('label.option', some, h('span', 'Only the types that I choose', tally)),
    problems.element, errors.element, list);
  const touched = () => json() !== (stored?.length > 0 ? JSON.stringify(stored) : '');
  return { element, pointer: '/types', keys: ['types'], annotate, check, json, touched, offer };
}
