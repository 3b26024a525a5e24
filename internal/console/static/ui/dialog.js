// Modal dialogs.

import { h, uniqueID } from '../lib/dom.js';
import { whileBusy } from './controls.js';
import { errorSlot } from './notice.js';

/**
 * Opens a dialog, and returns it. With `submit` it is a form, whose button is labelled `action`: it closes when submit succeeds, and
 * otherwise shows the error, unless `place(error)` has shown it at a field. Nothing is submitted while `ready()` is false.
 */
export function dialog({ title, content, action, kind = 'primary', ready = () => true, submit, place, wide }) {
  const heading = h('h2', { id: uniqueID() }, title);
  const errors = errorSlot();
  const confirm = submit && h(`button.button.${kind}`, { type: 'submit' }, action);
  const close = () => element.close();
  function refuse(error) {
    if (place?.(error)) return;
    errors.report(error);
    errors.element.scrollIntoView({ block: 'nearest' }); // the buttons of a long dialog show wherever it is scrolled to
  }
  const onsubmit = (event) => {
    event.preventDefault();
    errors.report(null);
    if (ready()) whileBusy(confirm, () => submit().then(close), refuse);
  };
  const element = h(wide ? 'dialog.wide' : 'dialog', { 'aria-labelledby': heading.id },
    h('form', { onsubmit, novalidate: true }, heading, content, errors.element,
      h('footer', h('button.button.plain', { type: 'button', onclick: close }, submit ? 'Cancel' : 'Close'), confirm)));
  element.addEventListener('close', () => element.remove());
  document.querySelector('main').append(element); // so that it goes with its page
  element.showModal();
  return element;
}
