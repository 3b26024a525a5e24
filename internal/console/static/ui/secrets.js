// Shows secrets: one that is new, this once, and stored signing secrets by their fingerprints.

import { h } from '../lib/dom.js';
import { fromNow, moment } from '../lib/format.js';
import { get } from '../lib/json.js';
import { textToCopy } from './code.js';
import { timestamp } from './layout.js';
import { rowInput, rowsMember } from './rows.js';

/** Returns as many random bytes as SHA-256 has, so that the key is not the weaker part of a signature. */
export const randomKey = () => crypto.getRandomValues(new Uint8Array(32));

/** Returns a secret that the user has nowhere else, with a button that copies it. */
export const newSecret = (secret) => h('div.stack.made-up',
  h('p', h('b', 'Copy the secret now.'), ' It is not shown again once you leave this page.'), textToCopy(secret, 'Copy the secret'));

/** Says until when a signing secret signs. */
export function expiry(expires) {
  if (!expires) return 'does not expire';
  return [new Date(expires) > Date.now() ? 'expires ' : 'expired ', timestamp(expires, fromNow), ` (${moment(expires)})`];
}

/** Returns the member (see members.js) for signing secrets. A stored one is written back as its fingerprint, which keeps exactly that one. */
export function signingSecretsMember() {
  // The keys of the subscription that is loaded, and of the one before it.
  let keys;
  let former;
  const among = (list, text) => list?.find(({ fingerprint }) => fingerprint === text);
  const field = rowsMember({
    label: 'Signing secrets',
    pointer: '/signingsecrets',
    noun: 'secret',
    hint: 'Each request is signed with all of them, as Standard Webhooks specifies.',
    cells([text]) {
      const key = among(keys, text);
      return key ? h('span.stored', h('input', { type: 'hidden', value: text }), h('code', text), h('span.muted', expiry(key.expires)))
        : rowInput('New signing secret', text, { placeholder: 'whsec_…' });
    },
    read: () => keys.map(({ fingerprint }) => [fingerprint]),
    write: (rows) => JSON.stringify(rows.map(([text]) => text.trim())),
    step: (texts, index) => index,
  });

  function load(json, subscription) {
    // Only an admin is told the fingerprints.
    const loaded = JSON.parse(get(subscription, 'signingkeys') || '[]').map((key, i) => ({ fingerprint: `Secret ${i + 1}`, ...key }));
    [former, keys] = [keys ?? loaded, loaded];
    field.load(json);
  }

  // Edits that were made before a rotation must not drop the secret that it made, nor name one that it ended.
  function restore(draft) {
    const made = keys.filter(({ fingerprint }) => !among(former, fingerprint));
    const kept = JSON.parse(draft).filter(([text]) => among(keys, text) || !among(former, text));
    field.restore(JSON.stringify([...made.map(({ fingerprint }) => [fingerprint]), ...kept]));
  }
  return { ...field, load, restore };
}
