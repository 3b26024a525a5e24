// The field for a source's secret, which can make one up.

import { h, patch } from '../../lib/dom.js';
import { button } from '../../ui/controls.js';
import { textMember, wide } from '../../ui/members.js';
import { randomKey } from '../../ui/secrets.js';
import { KINDS } from './kinds.js';

export const MASK = '********';

// One mask stands for all the stored secrets, which are written back as they were read unless the field is edited.
const SECRETS = { show: () => MASK, write: (text) => JSON.stringify([text]) };

const randomHex = () => Array.from(randomKey(), (byte) => byte.toString(16).padStart(2, '0')).join('');

/**
 * Returns a member (see members.js) with `suit(kind, proof)`, which words it for a kind of source, and `madeUp()`, which
 * returns its text if that was made up here, so that the user has it nowhere else.
 */
export function secretMember(label, remark) {
  const hint = h('span');
  const field = wide(textMember(label, '/secrets', { codec: SECRETS, hint: [hint, remark && ` ${remark}`] }));
  let basic = false;
  let random = null;

  const makeUp = button('Make one up', () => {
    random = randomHex();
    const user = field.input.value.match(/^[^:]+:/)?.[0] ?? 'sender:';
    field.input.value = basic ? user + random : random;
    field.annotate();
  });
  field.element.classList.add('secret');
  field.element.append(makeUp);

  function suit(kind, proof) {
    const { secret, chosen } = KINDS.get(kind);
    basic = proof === 'basic';
    patch(hint, basic ? 'Write it as user:password.' : secret);
    makeUp.hidden = !chosen;
  }
  const madeUp = () => (random && field.input.value.includes(random) ? field.input.value.trim() : null);
  return { ...field, suit, madeUp };
}
