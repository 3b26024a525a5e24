// The fields of a source, of which only those of the chosen kind are shown and sent.

import { h } from '../../lib/dom.js';
import { entries, get, object } from '../../lib/json.js';
import { checked, textMember, wide, withMembers } from '../../ui/members.js';
import { GENERIC, KINDS, NATS, proofOf } from './kinds.js';
import { secretMember } from './secret.js';

const PROOFS = [
  ['hmac', 'A header holds an HMAC of the body'],
  ['header', 'A header holds the secret itself'],
  ['bearer', 'A bearer token'],
  ['basic', 'A user name and password'],
  ['none', 'None: anyone who reaches the URL can publish'],
];
// The first two proofs are objects, which the fields below the list fill.
const PROOF = { show: (json) => proofOf(JSON.parse(json)), write: (word) => (['hmac', 'header'].includes(word) ? '' : JSON.stringify(word)) };

const OWN_FIELDS = ['type', 'id', 'source', 'subject'];
const attributeLines = (text) => text.split('\n').filter((line) => line.trim()).map((line) => line.split(/:(.*)/, 2).map((part) => part.trim()));
const ATTRIBUTES = {
  show: (json) => Object.entries(JSON.parse(json)).map(([name, template]) => `${name}: ${template}`).join('\n'),
  write: (text) => JSON.stringify(Object.fromEntries(attributeLines(text))),
};

function mistakeInAttributes(text) {
  const lines = attributeLines(text);
  if (lines.some(([name, template]) => !name || !template)) return 'Write each line as name: template.';
  const names = [...OWN_FIELDS, ...lines.map(([name]) => name)];
  const doubled = names.find((name, i) => names.indexOf(name) < i);
  return doubled && (OWN_FIELDS.includes(doubled) ? `The attribute ${doubled} has a field of its own above.` : `The attribute ${doubled} is set twice.`);
}

const headerMember = (pointer, placeholder) => wide(checked(textMember('Header', pointer, { placeholder }), (text) => !text && 'Enter the header’s name.'));

/**
 * Returns the fields for a source, which for a new one has only its kind and bus. They are grouped as `identity`, `access`
 * and `shape`. `shown()` lists those that apply, and `build()` returns the JSON text to write.
 */
export function sourceFields(source, buses) {
  const conditions = new Map();
  const when = (condition, ...fields) => {
    for (const field of fields) conditions.set(field, condition);
    return fields;
  };

  const kind = textMember('Kind', '/kind', { choices: [...KINDS].map(([value, { title }]) => [value, title]) });
  const verify = wide(textMember('Proof of the sender', '/verify', { codec: PROOF, choices: PROOFS, absent: 'hmac' }));
  const signIn = wide(textMember('Sign in with', '/credential/credentialtype', {
    choices: [['', 'Nothing'], ['PLAIN', 'A user and password, an NKey or a .creds file'], ['ACCESSTOKEN', 'A token']],
  }));
  const secret = secretMember('Secret', source.secrets && 'Leave ******** to keep what is stored. A new one here replaces that at once.');
  const isNATS = () => kind.input.value === NATS;
  const proof = () => kind.input.value === GENERIC && verify.input.value;
  const signsIn = (type) => () => isNATS() && signIn.input.value === type;

  const identity = [
    kind,
    textMember('Bus', '/bus', { choices: buses }),
    textMember('Tenant', '/tenant', { placeholder: 'None', hint: 'Each of its events gets this tenant.' }),
  ];
  const access = [
    ...when(proof, verify),
    ...when(() => proof() === 'hmac',
      headerMember('/verify/hmac/header', 'X-Signature'),
      textMember('Algorithm', '/verify/hmac/algorithm', { choices: ['sha256', 'sha1', 'sha512'], absent: 'sha256' }),
      textMember('Encoding', '/verify/hmac/encoding', { choices: ['hex', 'base64'], absent: 'hex' }),
      textMember('Prefix', '/verify/hmac/prefix', { placeholder: 'None', hint: 'Such as sha256=' })),
    ...when(() => proof() === 'header', headerMember('/verify/header', 'X-Api-Key')),
    ...when(() => !isNATS() && proof() !== 'none', secret),
    ...when(isNATS,
      wide(textMember('Server', '/url', { placeholder: 'nats://example.com:4222' })),
      textMember('Stream', '/stream', { placeholder: 'ORDERS' }),
      textMember('Subject filter', '/subject', { placeholder: 'All of the stream' }),
      textMember('Start', '/start', { choices: ['earliest', 'latest'], absent: 'earliest' }),
      signIn),
    ...when(signsIn('PLAIN'),
      textMember('User', '/credential/identifier', { hint: 'Or the NKey’s public key, or the JWT.' }),
      textMember('Password', '/credential/secret', { hint: 'Or the seed. ******** keeps it for the same server.' })),
    ...when(signsIn('ACCESSTOKEN'), wide(textMember('Token', '/credential/accesstoken', { hint: '******** keeps it for the same server.' }))),
  ];
  const others = wide(checked(textMember('Other attributes', '/attributes', {
    codec: ATTRIBUTES, rows: 2, placeholder: 'None', hint: ['One on each line, such as ', h('code', 'region: <$.data.region>')],
  }), mistakeInAttributes));
  const shape = [
    ...['Type', 'ID', 'Source', 'Subject'].map((label) => textMember(label, `/attributes/${label.toLowerCase()}`)),
    others,
    wide(textMember('Split', '/split', {
      placeholder: 'No split',
      hint: ['The path of an array, such as ', h('code', '$.data.alerts'), '. Each element becomes an event’s data, and ', h('code', '<$.body.…>'), ' reads the whole.'],
    })),
  ];

  // A field comes before any that holds it, so that a problem is shown at the innermost.
  const all = [...identity, ...access, ...shape].sort((a, b) => b.keys.length - a.keys.length);
  const applies = (field) => conditions.get(field)?.() ?? true;
  const shown = () => all.filter(applies);

  function refresh() {
    for (const field of all) field.element.hidden = !applies(field);
    secret.suit(kind.input.value, proof());
  }

  const stored = JSON.stringify(source);
  for (const field of all) field.load(get(stored, ...field.keys));
  const rest = entries(get(stored, 'attributes') || '{}').filter(([name]) => !OWN_FIELDS.includes(name));
  others.load(rest.length > 0 ? object(rest) : '');
  for (const { input } of [kind, verify, signIn]) input.addEventListener('input', refresh);
  refresh();

  function build() {
    // A credential may have members that have no field, such as the time when its token expires.
    const kept = object([['credential', isNATS() && !signIn.touched() && get(stored, 'credential')]]);
    return withMembers(kept, shown().reverse());
  }
  return { kind, identity, access, shape, shown, build, madeUp: () => (applies(secret) ? secret.madeUp() : null) };
}
