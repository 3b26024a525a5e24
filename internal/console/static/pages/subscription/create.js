// Creates a subscription.

import { request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { compact } from '../../lib/json.js';
import { href } from '../../lib/routes.js';
import { caller, may } from '../../lib/session.js';
import { busPicker } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { fieldRows, placeError } from '../../ui/fields.js';
import { aboutMembers } from '../../ui/labels.js';
import { readyToSend, selectionMembers, textMember, withMembers } from '../../ui/members.js';
import { protocolFields } from '../../ui/protocols.js';
import { toast, toastWarning } from '../../ui/toast.js';

/** Says whether the token may make a subscription of any name. */
export const mayCreate = () => may('admin') && !caller().subscriptions;

/**
 * Opens the dialog, which shows all that it will save. It is empty but for the given bus, and a tenant and JSON texts if there
 * are any. With `names`, the subscription gets one of those.
 */
export function createDialog({ bus, tenant, names, filters = '', transformer = '' }, signal) {
  const { protocol, groups: { destination, attempt, pace, retries, request: requests, credentials }, applies } = protocolFields();
  const name = textMember('Name', '/name', names ? { choices: names } : { placeholder: 'large-orders', hint: 'It cannot change later. Left empty, the bus makes one up.' });
  name.load(names ? JSON.stringify(names[0]) : '');
  const owner = textMember('Tenant', '/tenant', { placeholder: 'None', hint: 'It then gets only that tenant’s events. It cannot change later.' });
  owner.load(tenant ? JSON.stringify(tenant) : '');
  const buses = Object.assign(busPicker({ current: bus, signal }, () => {}), { name: 'bus' });
  const editors = selectionMembers();
  editors.filters.load(filters);
  editors.transformer.load(transformer);
  const first = [
    owner,
    protocol,
    ...destination,
    textMember('Start', '/start', { choices: ['latest', 'earliest'], hint: 'With earliest, the events already in the log are delivered too.' }),
    editors.filters,
    editors.transformer,
  ];
  const more = [...aboutMembers(), ...credentials, ...pace, ...attempt, ...requests, ...retries];
  const shown = () => [name, ...first, ...more].filter(applies);
  dialog({
    title: 'New subscription',
    wide: true,
    content: [
      fieldRows([name, { element: h('div.field', h('span.label', 'Bus'), buses) }, ...first]),
      h('details.more', h('summary', 'More settings'), fieldRows(more)),
    ],
    action: 'Create the subscription',
    ready: () => readyToSend(shown()),
    place: (error) => placeError(shown(), error.status === 409 && error.errors.length === 0 ? { errors: [{ pointer: '/name', detail: error.message }] } : error),
    async submit() {
      // The editors' layout would count against the bus's limits on size.
      const body = compact(withMembers(JSON.stringify({ bus: buses.value }), shown()));
      const { value } = await request('POST', 'subscriptions', { body });
      toast('Created ', h('b', value.id), '.');
      for (const { detail } of value.warnings ?? []) toastWarning(detail);
      location.hash = href.subscription(value.id);
    },
  });
}
