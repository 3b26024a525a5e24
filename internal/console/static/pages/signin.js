// Asks for a token.

import { APIError, request, saveToken, savedToken } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { whileBusy } from '../ui/controls.js';
import { textField } from '../ui/fields.js';

const REFUSALS = new Map([
  [401, 'The bus does not know this token. Enter the secret alone, without the scope in front of it.'],
  [403, 'This token may only publish. The console needs one with the read or the admin scope.'],
]);

export function signInPage(onSignedIn) {
  const field = textField({ label: 'Token', pointer: '/token', type: 'password', autocomplete: 'current-password' });
  const submit = h('button.button.primary', { type: 'submit' }, 'Sign in');
  const refuse = (error) => field.annotate({ errors: [{ detail: REFUSALS.get(error.status) ?? error.message }] });

  async function signIn() {
    const token = field.input.value.trim();
    // fetch refuses other characters in a header before it asks the bus.
    if (!/^[ -~]+$/.test(token)) throw new APIError(400, token ? 'A token has only ASCII characters. Copy it again.' : 'Enter a token.');
    const { headers } = await request('GET', 'stats', { token });
    saveToken(token, headers.get('Eventbus-Scopes'));
    onSignedIn();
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
