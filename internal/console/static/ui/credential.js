// The member (see members.js) for a sink's credential: its kind, and the fields of that kind.

import { h } from '../lib/dom.js';
import { get } from '../lib/json.js';
import { annotateFields, fieldRows } from './fields.js';
import { member, textMember, wide, withMembers } from './members.js';

const POINTER = '/sinkcredential';
const WORDS = { show: (json) => JSON.parse(json).join(' '), write: (text) => JSON.stringify(text.split(/\s+/)) };

const OPTIONAL = { placeholder: 'Optional' };
const TOKEN_DETAILS = [
  ['Token type', 'accesstokentype', { placeholder: 'Bearer' }],
  ['Token expires', 'accesstokenexpiresutc', { placeholder: 'Never', hint: 'Such as 2030-01-31T09:00:00Z.' }],
];

// A kind lists its fields by row, each as [label, name, options].
export const WEBHOOK_CREDENTIALS = [
  { type: 'PLAIN', title: 'User name and password', rows: [[['User name', 'identifier'], ['Password', 'secret']]] },
  { type: 'ACCESSTOKEN', title: 'Access token', rows: [[['Access token', 'accesstoken']], TOKEN_DETAILS] },
  {
    type: 'CLIENTCREDENTIALS',
    title: 'OAuth client credentials',
    rows: [
      [['Token endpoint', 'tokenendpoint', { placeholder: 'https://auth.example.com/oauth/token' }]],
      [['Client ID', 'identifier'], ['Client secret', 'secret']],
      [['Scopes', 'scopes', { ...OPTIONAL, codec: WORDS, hint: 'With spaces between them.' }], ['Audience', 'audience', OPTIONAL]],
    ],
  },
  {
    type: 'REFRESHTOKEN',
    title: 'OAuth refresh token',
    rows: [
      [['Token endpoint', 'refreshtokenendpoint', { placeholder: 'https://auth.example.com/oauth/token' }]],
      [['Refresh token', 'refreshtoken']],
      [['Client ID', 'identifier', OPTIONAL], ['Client secret', 'secret', OPTIONAL]],
      [['First access token', 'accesstoken', OPTIONAL], ...TOKEN_DETAILS],
    ],
  },
];

export const NATS_CREDENTIALS = [
  { type: 'PLAIN', title: 'User and password, NKey or JWT', rows: [[['User, public key or JWT', 'identifier'], ['Password or seed', 'secret']]] },
  { type: 'ACCESSTOKEN', title: 'Token', rows: [[['Token', 'accesstoken']]] },
];

/** Each kind has fields of its own, so that a change of kind carries over no secret, and can be undone. */
export function credentialMember(kinds) {
  const kind = textMember('Credential', `${POINTER}/credentialtype`, { choices: [['', 'None'], ...kinds.map(({ type, title }) => [type, title])] });
  const groups = kinds.map(({ type, rows }) => {
    const lines = rows.map((row) => row.map(([label, name, options]) => textMember(label, `${POINTER}/${name}`, options)));
    return { type, fields: lines.flat(), element: h('div.stack', lines.map(fieldRows)) };
  });
  const ofKind = () => groups.find(({ type }) => type === kind.input.value)?.fields ?? [];
  const chosen = () => [kind, ...ofKind()];
  let stored = '';

  function refresh() {
    for (const { type, element } of groups) element.hidden = type !== kind.input.value;
  }

  function show(json) {
    stored = json;
    kind.load(get(json, 'credentialtype'));
    for (const { type, fields } of groups) {
      for (const field of fields) field.load(type === kind.input.value ? get(json, field.keys.at(-1)) : '');
    }
    refresh();
  }

  // What has no field here stays for as long as the kind does.
  const write = () => kind.input.value
    && withMembers(kind.touched() ? '{}' : stored, chosen().map((field) => ({ keys: field.keys.slice(1), json: field.json })));

  // A problem that is about no field of the kind is shown at the kind.
  function annotate({ errors = [], warnings = [] } = {}) {
    const placed = (problems) => problems.map((problem) => ({ ...problem, pointer: POINTER + (problem.pointer ?? '') }));
    annotateFields([...ofKind(), { ...kind, pointer: POINTER }], { errors: placed(errors), warnings: placed(warnings) });
  }

  function restore(draft) {
    const [type, ...texts] = JSON.parse(draft);
    kind.restore(type);
    ofKind().forEach((field, i) => field.restore(texts[i]));
    refresh();
  }

  kind.input.addEventListener('input', refresh);
  refresh();
  const element = h('div.stack', kind.element, groups.map((group) => group.element));
  const draft = () => JSON.stringify(chosen().map((field) => field.draft()));
  return wide(member({ element, label: 'Credential', pointer: POINTER, annotate, draft, restore }, show, write));
}
