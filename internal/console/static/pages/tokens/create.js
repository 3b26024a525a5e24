// Makes a token.

import { request } from '../../lib/api.js';
import { h, uniqueID } from '../../lib/dom.js';
import { dialog } from '../../ui/dialog.js';
import { fieldRows, placeError, problemList, toned } from '../../ui/fields.js';
import { checked, readyToSend, textMember, withMembers } from '../../ui/members.js';

const SCOPES = [
  ['publish', 'Publish events'],
  ['read', 'Read events, subscriptions, sources, types and statistics'],
  ['consume', 'Receive and settle the events of pull subscriptions'],
  ['admin', 'All of that, and change what it sees. A tenant’s does not publish'],
];
const LIFETIMES = [['1h', 'In an hour'], ['1d', 'In a day'], ['30d', 'In 30 days'], ['90d', 'In 90 days'], ['365d', 'In a year'], ['', 'Never']];

const NAMES = { show: (json) => JSON.parse(json).join(', '), write: (text) => JSON.stringify(text.split(/[\s,]+/).filter(Boolean)) };

/** Returns the member for the buses or subscriptions that a token is narrowed to. */
export const namesMember = (label, pointer, hint) => textMember(label, pointer, { codec: NAMES, placeholder: 'All', hint });

function scopesMember() {
  const boxes = SCOPES.map(([value]) => h('input', { type: 'checkbox', name: 'scopes', value }));
  const title = h('span.label', { id: uniqueID() }, 'Scopes');
  const problems = problemList(boxes[0]);
  const chosen = () => boxes.filter((box) => box.checked).map(({ value }) => value);
  const element = h('div.field.wide', { role: 'group', 'aria-labelledby': title.id }, title,
    SCOPES.map(([scope, meaning], i) => h('label.option', boxes[i], h('span', h('code', scope), h('span.muted', meaning)))), problems.element);
  const field = { element, input: boxes[0], pointer: '/scopes', keys: ['scopes'], json: () => JSON.stringify(chosen()), annotate: (notes = {}) => problems.show(toned(notes)) };
  return checked(field, () => chosen().length === 0 && 'Choose at least one scope.');
}

/** Opens the form, with a tenant filled in if there is one. `onCreated` gets the token with its secret. */
export function tokenDialog(tenant, onCreated) {
  const name = textMember('Name', '/name', { placeholder: 'billing-worker', hint: 'For this list and the audit trail. Left empty, the bus makes one up.' });
  const expires = textMember('Expires', '/expires', { choices: LIFETIMES });
  const owner = textMember('Tenant', '/tenant', { placeholder: 'All', hint: 'Its token opens the portal.' });
  expires.load('"90d"');
  owner.load(tenant && JSON.stringify(tenant));
  const fields = [
    name, expires, scopesMember(),
    namesMember('Buses', '/buses', 'Names, with commas between them.'),
    namesMember('Subscriptions', '/subscriptions', 'Give buses too, or it reads all their events.'),
    owner,
  ];
  dialog({
    title: 'New token',
    wide: true,
    content: fieldRows(fields),
    action: 'Create the token',
    ready: () => readyToSend(fields),
    place: (error) => placeError(fields, error.status === 409 && name.json() ? { errors: [{ pointer: '/name', detail: error.message }] } : error),
    async submit() {
      onCreated((await request('POST', 'tokens', { body: withMembers('{}', fields) })).value);
    },
  });
}
