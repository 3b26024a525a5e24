// Changes a source's secret without a moment in which the sender is refused.

import { h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { busAdminButton } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { placeError } from '../../ui/fields.js';
import { checked, readyToSend } from '../../ui/members.js';
import { notice } from '../../ui/notice.js';
import { toast } from '../../ui/toast.js';
import { writeSource } from './api.js';
import { proofOf } from './kinds.js';
import { MASK, secretMember } from './secret.js';

const writeSecrets = (source, secrets) => writeSource(source.name, source, JSON.stringify({ ...source, secrets }));

/** Asks for a secret to put before those in force. `onSaved` gets it if it was made up. */
export function rotateDialog(source, onSaved) {
  const secret = checked(secretMember('New secret'), (text) => (!text || text === MASK) && 'Enter the new secret.');
  secret.suit(source.kind, source.verify && proofOf(source.verify));
  dialog({
    title: 'Rotate the secret',
    content: [h('p', 'The source accepts both the new secret and the old until you end the rotation.'), secret.element],
    action: 'Begin the rotation',
    ready: () => readyToSend([secret]),
    place: (error) => placeError([secret], error),
    async submit() {
      const madeUp = secret.madeUp();
      await writeSecrets(source, [secret.input.value.trim(), ...source.secrets]);
      toast('The new secret is in force.');
      onSaved(madeUp);
    },
  });
}

/** Returns a reminder of a rotation that is under way, with the button that ends it. */
export function rotationNotice(source, onSaved) {
  const older = (source.secrets?.length ?? 0) - 1;
  const confirmEnd = () => dialog({
    title: 'End the rotation?',
    content: h('p', `This keeps the newest secret and deletes ${plural(older, 'older one')}. A sender that still uses an older one is refused from then on.`),
    action: 'Keep only the newest',
    kind: 'danger',
    async submit() {
      await writeSecrets(source, [MASK]);
      toast('Only the newest secret is in force.');
      onSaved();
    },
  });
  return older > 0 && notice('info',
    h('p', h('b', `${count(older + 1)} secrets are in force`)),
    h('p', 'End the rotation once the sender uses the newest.'),
    busAdminButton('End the rotation', confirmEnd));
}
