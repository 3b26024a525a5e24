// Shows secrets: one that is new, this once, and stored signing secrets by their fingerprints.

import { h } from '../lib/dom.js';
import { fromNow } from '../lib/format.js';
import { get } from '../lib/json.js';
import { textToCopy } from './code.js';
import { timestamp } from './layout.js';
import { rowInput, rowsMember } from './rows.js';

/** Returns a secret that the user has nowhere else, with a button that copies it. */
export const newSecret = (secret) => h('div.stack.made-up',
  h('p', h('b', 'Copy the secret now.'), ' It is not shown again once you leave this page.'), textToCopy(secret, 'Copy the secret'));

/** Says until when a signing secret signs. */
export function expiry(expires) {
  if (!expires) return 'does not expire';
  return [new Date(expires) > Date.now() ? 'expires ' : 'expired ', timestamp(expires, fromNow)];
}

/** Returns the member (see members.js) for signing secrets. A stored one is written back as its fingerprint, which keeps exactly that one. */
export function signingSecretsMember() {
  let keys = [];
  return rowsMember({
    label: 'Signing secrets',
    pointer: '/signingsecrets',
    noun: 'secret',
    hint: 'Each request is signed with all of them, as Standard Webhooks specifies.',
    cells([text]) {
      const key = keys.find(({ fingerprint }) => fingerprint === text);
      return key ? h('span.stored', h('input', { type: 'hidden', value: text }), h('code', text), h('span.muted', expiry(key.expires)))
        : rowInput('New signing secret', text, { placeholder: 'whsec_…' });
    },
    read(json, subscription) {
      // Only an admin is told the fingerprints.
      keys = JSON.parse(get(subscription, 'signingkeys')).map((key, i) => ({ fingerprint: `Secret ${i + 1}`, ...key }));
      return keys.map(({ fingerprint }) => [fingerprint]);
    },
    write: (rows) => JSON.stringify(rows.map(([text]) => text.trim())),
    step: (texts, index) => index,
  });
}
