// Asks for a token.

import { APIError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { savedToken } from '../lib/session.js';
import { identify } from '../lib/whoami.js';
import { whileBusy } from '../ui/controls.js';
import { textField } from '../ui/fields.js';
import { whyCannotRead } from './barred.js';

const UNKNOWN = 'The bus does not know this token. Enter the secret alone, without the scope in front of it.';

/** `onSignedIn` gets the token, and what `identify` says of it. */
export function signInPage(onSignedIn, signal) {
  const field = textField({ label: 'Token', pointer: '/token', type: 'password', autocomplete: 'current-password' });
  const submit = h('button.button.primary', { type: 'submit' }, 'Sign in');
  const refuse = (error) => field.annotate({ errors: [{ detail: error.status === 401 ? UNKNOWN : error.message }] });

  async function signIn() {
    const token = field.input.value.trim();
    const identity = await identify(token, signal);
    if (!identity.caller.scopes.includes('read')) throw new APIError(403, whyCannotRead(identity.caller));
    onSignedIn(token, identity);
  }
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, signIn, refuse);
  };

  if (savedToken()) refuse(new APIError(400, 'The bus no longer accepts the token that you signed in with.'));
  return h('form.card.signin', { onsubmit },
    h('img', { src: 'console/logo.svg', alt: '', width: 44, height: 44 }),
    h('h1', 'Sign in'),
    h('p', 'A ', h('code', 'read'), ' token lets you look around. An ', h('code', 'admin'), ' token also lets you make changes.'),
    h('input', { hidden: true, autocomplete: 'username', value: 'eventbus' }), // password managers file a secret under a name
    field.element,
    submit,
    h('p.hint', 'The token is kept in this tab until you close it.'));
}
