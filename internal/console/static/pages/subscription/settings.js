// Edits a subscription without overwriting another's change.

import { request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { forgetWithCaller, may } from '../../lib/session.js';
import { button, whileBusy } from '../../ui/controls.js';
import { annotateFields, focusError, placeError } from '../../ui/fields.js';
import { errorSlot, notice } from '../../ui/notice.js';
import { toast } from '../../ui/toast.js';
import { backtestPanel } from './backtest.js';
import { subscriptionForm } from './form.js';

// The edits that were last left unsaved, so that a look at another page does not lose them.
let unsaved = null;

forgetWithCaller(() => { unsaved = null; });
addEventListener('beforeunload', (event) => unsaved && event.preventDefault());

/**
 * Returns the tab's panel, and `reload()`, which puts the unsaved edits on the stored subscription.
 * `stored` is the answer to a GET, and `onLoaded` gets each subscription shown after it.
 */
export function settingsTab({ id, url, bus, rotate }, stored, onLoaded, signal) {
  const form = subscriptionForm(button('Make a new secret', rotate, { symbol: 'key' }));
  const backtest = backtestPanel({ id, bus }, signal);
  const errors = errorSlot();
  const state = h('span.spacer.muted');
  const submit = h('button.button.primary', { type: 'submit' }, 'Save changes');
  let base;

  function track() {
    const changes = form.edits();
    if (changes.size > 0) unsaved = { id, base, changes };
    else if (unsaved?.id === id) unsaved = null;
    patch(state, changes.size > 0 && h('b', 'Unsaved changes'));
    backtest.update(form.eventEdits());
  }

  function show(answer, changes = new Map()) {
    base = answer;
    form.load(answer.text, changes);
    annotateFields(form.shown(), answer.value);
    errors.report(null);
    onLoaded(answer.value);
    track();
  }

  async function save() {
    errors.report(null);
    const body = form.build();
    if (!body) {
      focusError(form.shown());
      return;
    }
    const typed = form.texts();
    // A proxy may rewrite or drop the ETag header, but leaves the version in the body alone.
    const answer = await request('PUT', url, { body, headers: { 'If-Match': `"${base.value.version}"` } });
    // What was typed while the request was under way stays, as unsaved.
    show(answer, new Map([...form.texts()].filter(([place, text]) => text !== typed.get(place))));
    toast('Saved.');
  }

  const reload = async () => show(await request('GET', url), form.edits());

  function refused(error) {
    if (error.status === 412) {
      patch(errors.element, notice('warn',
        h('p', h('b', 'Someone else has changed this subscription,'), ' so nothing was saved.'),
        button('Put my edits on the new version', reload)));
    } else if (!placeError(form.shown(), error)) {
      errors.report(error);
    }
  }

  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, save, refused);
  };

  if (unsaved?.id === id) show(unsaved.base, unsaved.changes);
  else show(stored);
  return {
    reload,
    panel: h('form.card.settings', { onsubmit, oninput: track, novalidate: true }, h('fieldset', { disabled: !may('admin') }, form.element),
      may('admin') && h('footer', errors.element, backtest.element, state, button('Discard', async () => show(await request('GET', url)), { kind: 'quiet' }), submit)),
  };
}
