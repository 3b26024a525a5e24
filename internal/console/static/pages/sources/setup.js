// Shows how a source is set up: the URL to give its sender or the stream that it reads, and its templates.

import { h } from '../../lib/dom.js';
import { count, fromNow, sentence } from '../../lib/format.js';
import { textToCopy } from '../../ui/code.js';
import { card, terms, timestamp } from '../../ui/layout.js';
import { notice } from '../../ui/notice.js';
import { newSecret } from '../../ui/secrets.js';
import { GENERIC, KINDS, proofOf, publicURL } from './kinds.js';

const LOOPBACK = /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

function proofText(verify) {
  const { header, algorithm = 'sha256', encoding = 'hex', prefix } = verify.hmac ?? verify;
  return {
    hmac: ['The header ', h('code', header), ` must hold the ${encoding} HMAC-${algorithm.toUpperCase()} of the body`, prefix && [', after ', h('code', prefix)], '.'],
    header: ['The header ', h('code', header), ' must hold the secret.'],
    bearer: ['It must send the secret as ', h('code', 'Authorization: Bearer SECRET'), '.'],
    basic: 'It must send the user name and password by basic authentication.',
    none: 'It needs no proof, and neither does anyone else who can reach the URL.',
  }[proofOf(verify)];
}

/** Returns the card of a source that takes webhooks. `secret` is one that was just made up, if any. */
export function addressCard({ kind, path, verify }, secret) {
  const url = publicURL(path);
  const { title, where } = KINDS.get(kind);
  const unreachable = kind === GENERIC ? 'Only a sender on this computer can reach this URL' : `${kind === 'standardwebhooks' ? 'A sender elsewhere' : title} cannot reach this URL`;
  return card('URL for the sender', null, h('div.card-body.address',
    textToCopy(url.href, 'Copy the URL'),
    h('p', where, verify && [' ', proofText(verify)]),
    secret && newSecret(secret),
    LOOPBACK.test(url.hostname) && notice('info',
      h('p', h('b', unreachable), ', because ', h('code', url.hostname), ' is a loopback address.'),
      h('p', 'Put a reverse proxy or a tunnel in front of the bus, and give the sender its public address followed by ', h('code', path), '.'))));
}

/** Returns the card of a NATS source. */
export function readerCard({ url, stream, subject }, reader) {
  return card('Reader', null, h('div.card-body',
    reader?.error && notice('bad', sentence(reader.error)),
    terms([
      ['State', reader && [reader.state, reader.since && [', began ', timestamp(reader.since, fromNow)]]],
      ['Server', h('code', url)],
      ['Stream', h('code', stream)],
      ['Subject filter', subject && h('code', subject)],
      ['Consumer', reader?.consumer && h('code', reader.consumer)],
      ['Yet to read', reader?.state === 'reading' && count(reader.pending)],
    ])));
}

export function templatesCard({ attributes = {}, split }) {
  const pairs = Object.entries(attributes).map(([name, template]) => [name, h('code', template)]);
  return (pairs.length > 0 || split) && card('Attributes and splitting', null, h('div.card-body',
    split && h('p', 'Each element of ', h('code', split), ' becomes an event.'), pairs.length > 0 && terms(pairs)));
}
