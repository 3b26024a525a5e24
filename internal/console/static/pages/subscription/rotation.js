// Replaces a subscription's signing secret without a moment in which its receiver cannot verify a request.

import { request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { button, iconButton } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { placeError, textField } from '../../ui/fields.js';
import { card, terms } from '../../ui/layout.js';
import { checked, readyToSend } from '../../ui/members.js';
import { expiry, newSecret } from '../../ui/secrets.js';

const OVERLAPS = [['None', '0s'], ['An hour', '1h'], ['A day', '24h'], ['A week', '168h']];

/** Asks how long the secrets in force are to go on signing. `onRotated` gets {secret, signingkeys}. */
export function rotateDialog(url, signs, onRotated) {
  const overlap = checked(textField({
    label: 'Overlap', pointer: '/overlap', value: '24h', hint: 'How long the receiver has to take up the new secret. With none, the old one stops signing at once.',
  }), (text) => !text && 'Enter a duration such as 24h, or 0s for none.');
  dialog({
    title: signs ? 'Rotate the signing secret' : 'Make a signing secret',
    content: signs ? [
      h('p', 'The bus makes a new secret, and shows it once. During the overlap, requests are signed with both the new and the old.'),
      overlap.element,
      h('div.presets', OVERLAPS.map(([label, duration]) => button(label, () => { overlap.input.value = duration; }))),
    ] : h('p', 'The bus makes a secret, shows it once, and signs every request with it from now on.'),
    action: signs ? 'Rotate' : 'Make the secret',
    ready: () => readyToSend([overlap]),
    place: (error) => signs && placeError([overlap], error),
    async submit() {
      const { value } = await request('POST', `${url}/signingsecrets/rotate`, { body: JSON.stringify({ overlap: overlap.input.value.trim() }) });
      onRotated(value);
    },
  });
}

/** Returns the card that shows a new secret, and the fingerprints of all that are in force. */
export function rotationCard({ secret, signingkeys }, close) {
  return card('New signing secret', iconButton('cross', 'Hide the secret', close), h('div.card-body',
    newSecret(secret),
    terms(signingkeys.map(({ fingerprint, expires }) => [h('code', fingerprint), expires ? ['An older secret, which ', expiry(expires)] : 'The new secret']))));
}
