// An endpoint's signing secret: making one, showing it the one time that this can be done, and rotating it.

import { h } from '../../lib/dom.js';
import { put } from '../../lib/json.js';
import { forgetWithCaller } from '../../lib/session.js';
import { textToCopy } from '../../ui/code.js';
import { adminButton, button } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { textField } from '../../ui/fields.js';
import { card, terms } from '../../ui/layout.js';
import { expiry, randomKey } from '../../ui/secrets.js';
import { changeEndpoint, endpointURL, post } from '../api.js';

const OVERLAPS = [['24h', 'For a day'], ['1h', 'For an hour'], ['168h', 'For a week'], ['0s', 'Not at all: it has leaked']];

/** The secrets that were made here and not put away yet, by endpoint. They are never in the address or in storage. */
export const freshSecrets = new Map();

forgetWithCaller(() => freshSecrets.clear());

/** A secret that goes with the endpoint's creation signs its very first delivery, as one from a rotation would not. */
export const makeSecret = () => `whsec_${btoa(String.fromCharCode(...randomKey()))}`;

export function freshSecretCard(secret, putAway) {
  return h('section.card.fresh-secret', { 'data-key': secret }, h('div.card-body',
    h('h2', 'Copy your signing secret now'),
    h('p', 'Your server needs it to verify that a request is genuine. It is shown only this once: if you lose it, rotate it for a new one.'),
    textToCopy(secret, 'Copy the secret'),
    h('details.more', h('summary', 'How to verify a request'), verifying()),
    h('div', button('I have saved it', putAway, { symbol: 'check' }))));
}

const verifying = () => h('div.verifying',
  h('p', 'Requests are signed as ', h('a', { href: 'https://www.standardwebhooks.com/', target: '_blank', rel: 'noreferrer' }, 'Standard Webhooks'),
    ' specifies. Give one of its libraries the secret, the request’s headers and its raw body. Without a library:'),
  h('ol',
    h('li', 'Join the headers ', h('code', 'webhook-id'), ' and ', h('code', 'webhook-timestamp'), ' and the raw body, with a dot between them.'),
    h('li', 'Take the HMAC-SHA256 of that. The key is the secret after ', h('code', 'whsec_'), ', decoded from base64.'),
    h('li', 'The header ', h('code', 'webhook-signature'), ' has signatures separated by spaces. One must be ', h('code', 'v1,'),
      ' and your result in base64. Compare in constant time.'),
    h('li', 'Refuse a timestamp that is more than five minutes from now.')),
  h('p', 'Answer with a 2xx status. An event can arrive twice, so skip a ', h('code', 'webhook-id'), ' that you have already handled.'));

function rotateDialog(id, signs, onRotated) {
  const overlap = textField({
    label: 'Keep signing with the old secret too', pointer: '/overlap', choices: OVERLAPS, hint: 'This is the time that you have to give your server the new one.',
  });
  dialog({
    title: signs ? 'Rotate the signing secret' : 'Make a signing secret',
    content: [h('p', 'You get a new secret, which is shown once. Every request is signed with it from now on.'), signs && overlap.element],
    action: signs ? 'Rotate' : 'Make the secret',
    async submit() {
      const { secret } = await post(`${endpointURL(id)}/signingsecrets/rotate`, { overlap: overlap.input.value });
      freshSecrets.set(id, secret);
      onRotated();
    },
  });
}

const confirmRetirement = (id, onRetired) => dialog({
  title: 'Retire the old secrets?',
  content: h('p', 'Requests are then signed with the current secret alone. Make sure that your server has it.'),
  action: 'Retire them',
  kind: 'danger',
  async submit() {
    await changeEndpoint(id, ({ value, text }) => put(text, ['signingsecrets'],
      JSON.stringify(value.signingkeys.filter(({ expires }) => !expires).map(({ fingerprint }) => fingerprint))));
    onRetired();
  },
});

/** Returns the cards about the secrets in force, and how to use them. `onRotated` follows any change to them. */
export function secretPanel({ id, signingkeys = [] }, onRotated) {
  const signs = signingkeys.length > 0;
  const rotate = adminButton(signs ? 'Rotate the secret' : 'Make a secret', () => rotateDialog(id, signs, onRotated), { symbol: 'key' });
  return [
    card('Signing secret', rotate, h('div.card-body', signs ? [
      h('p', 'A secret is shown once, when it is made or rotated, and cannot be read again. If you have lost yours, rotate it.'),
      terms(signingkeys.map(({ expires }) => (expires ? ['Old secret', ['Still signs, and ', expiry(expires)]] : ['Current secret', h('code', `whsec_${'•'.repeat(16)}`)]))),
      signingkeys.some(({ expires }) => expires) && h('div', adminButton('Retire the old secrets', () => confirmRetirement(id, onRotated))),
    ] : h('p', 'Requests to this endpoint are not signed, so your server cannot tell them from forged ones.'))),
    card('How to verify a request', null, h('div.card-body', verifying())),
  ];
}
