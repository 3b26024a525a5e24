// Buttons, search boxes and pickers.

import { read } from '../lib/api.js';
import { h, patch, uniqueID } from '../lib/dom.js';
import { may, mayManageBuses, SYSTEM_BUS } from '../lib/session.js';
import { poll } from '../lib/tasks.js';
import { icon } from './icons.js';
import { toastError } from './toast.js';

const BUSES_RETRY_MS = 5000;

/** Runs an action unless the control is still busy with the last. It is not disabled, which would drop the focus. */
export async function whileBusy(control, action, report) {
  if (control.ariaBusy) return;
  control.ariaBusy = 'true';
  try {
    await action();
  } catch (error) {
    if (error.name !== 'AbortError') report(error);
  } finally {
    control.ariaBusy = null;
  }
}

/** Returns a button of the kind "plain", "primary", "danger" or "quiet". A failure of its action becomes a toast. */
export function button(label, action, { symbol, kind = 'plain', disabled } = {}) {
  const onclick = (event) => { whileBusy(event.currentTarget, action, toastError); };
  return h(`button.button.${kind}`, { type: 'button', disabled, onclick }, symbol && icon(symbol), label);
}

/** Like button, for an action that changes something. Returns nothing if the token may not do that. */
export const adminButton = (...described) => may('admin') && button(...described);

/** Like adminButton, for a change to a source or a type, which a token that is narrowed to subscriptions cannot make. */
export const busAdminButton = (...described) => mayManageBuses() && button(...described);

export function iconButton(symbol, label, action) {
  return Object.assign(button('', action, { symbol, kind: 'icon-only' }), { title: label, ariaLabel: label });
}

/** Returns a link that looks like a button. */
export const linkButton = (label, href, { symbol, kind = 'plain' } = {}) => h(`a.button.${kind}`, { href }, symbol && icon(symbol), label);

/** Returns a chip for something that a list is narrowed by. A click calls `remove`. */
export const chosenChip = (text, remove) => h('button.chip.chosen',
  { type: 'button', 'aria-label': `Stop selecting by ${text}`, onclick: remove }, h('span.clip', text), icon('cross'));

export function searchBox(label, value, onInput) {
  const oninput = (event) => { onInput(event.target.value.trim()); };
  return h('label.search', icon('search'),
    h('input', { type: 'search', 'aria-label': label, placeholder: label, value, autocomplete: 'off', spellcheck: 'false', oninput }));
}

/** Returns the box that narrows a list to one tenant. */
export function tenantBox(value, onInput) {
  const element = searchBox('Tenant', value, onInput);
  element.classList.add('tenant');
  element.firstChild.replaceWith(icon('person'));
  return element;
}

const options = (choices, current) => choices.map(([value, text]) => h('option', { value, selected: value === current }, text));

/** Returns a drop-down list of [value, text] choices. */
export function select(label, choices, current, onChange) {
  return h('select', { 'aria-label': label, onchange: (event) => { onChange(event.target.value); } }, options(choices, current));
}

/** Returns a row of radio buttons for [value, text] choices. */
export function segments(label, choices, current, onChange) {
  const name = uniqueID();
  return h('div.segments', { role: 'radiogroup', 'aria-label': label }, choices.map(([value, text]) => h('label',
    h('input', { type: 'radio', name, value, checked: value === current, onchange: () => { onChange(value); } }), text)));
}

const systemLast = (a, b) => (a === SYSTEM_BUS) - (b === SYSTEM_BUS);

/** Returns a drop-down list of the buses. With `all`, the choice "" stands for every bus. */
export function busPicker({ current, all, signal }, onChange) {
  const choices = (names) => [...new Set([...(all ? [''] : []), ...names])].map((name) => [name, name ? `Bus: ${name}` : 'All buses']);
  const element = select('Bus', choices([current]), current, onChange);
  // The page's own requests report whatever keeps this one from working.
  poll({ signal, interval: BUSES_RETRY_MS, report() {} }, async (run) => {
    const buses = await read('buses', run, { all: true });
    const chosen = element.value;
    element.replaceChildren(...options(choices([...buses.map(({ name }) => name).sort(systemLast), chosen]), chosen));
    return false;
  });
  return element;
}

/** Returns Previous and Next buttons over a list that is paged by cursors. Call `update(next)` with each answer. */
export function pager(onTurn) {
  let cursors = [];
  let following = null;
  const turn = (pages) => {
    [cursors, following] = [pages, null];
    onTurn();
  };
  const element = h('nav.pager', { 'aria-label': 'Pages', hidden: true });
  return {
    element,
    after: () => cursors.at(-1),
    reset() { [cursors, following] = [[], null]; },
    update(next) {
      following = next;
      element.hidden = !next && cursors.length === 0;
      patch(element, h('span', `Page ${cursors.length + 1}`),
        button('Previous', () => turn(cursors.slice(0, -1)), { disabled: cursors.length === 0 }),
        button('Next', () => following && turn([...cursors, following]), { disabled: !next }));
    },
  };
}
