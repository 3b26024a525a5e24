// Saves the playground's filter and transformer as a subscription.

import { request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { object } from '../../lib/json.js';
import { href } from '../../lib/routes.js';
import { dialog } from '../../ui/dialog.js';
import { fieldRows, placeError } from '../../ui/fields.js';
import { readyToSend, textMember, wide, withMembers } from '../../ui/members.js';
import { protocolFields } from '../../ui/protocols.js';
import { toast, toastWarning } from '../../ui/toast.js';

/** `members` are the [name, JSON text] pairs that the editors hold. */
export function saveDialog(bus, members) {
  const { protocol, groups: { destination, attempt, pace, retries, request: requests, credentials }, applies } = protocolFields();
  const first = [
    wide(textMember('Name', '/name', { placeholder: 'large-orders', hint: 'It cannot change later. Left empty, the bus makes one up.' })),
    protocol,
    ...destination,
    wide(textMember('Start', '/start', { choices: ['latest', 'earliest'], hint: 'With earliest, the events already in the log are delivered too.' })),
  ];
  const more = [...credentials, ...pace, ...attempt, ...requests, ...retries];
  const shown = () => [...first, ...more].filter(applies);
  dialog({
    title: 'Save as a subscription',
    content: [
      h('p', 'It takes the filter and the transformer as they are, on the bus ', h('b', bus), '.'),
      fieldRows(first),
      h('details.more', h('summary', 'More settings'), fieldRows(more)),
    ],
    action: 'Create the subscription',
    ready: () => readyToSend(shown()),
    place: (error) => placeError(shown(), error.status === 409 ? { errors: [{ pointer: '/name', detail: error.message }] } : error),
    async submit() {
      const body = withMembers(object([['bus', JSON.stringify(bus)], ...members]), shown());
      const { value } = await request('POST', 'subscriptions', { body });
      toast('Created ', h('b', value.id), '.');
      for (const { detail } of value.warnings ?? []) toastWarning(detail);
      location.hash = href.subscription(value.id);
    },
  });
}
