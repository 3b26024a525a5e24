// Saves the playground's filter and transformer as a subscription.

import { request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { object } from '../../lib/json.js';
import { href } from '../../lib/routes.js';
import { dialog } from '../../ui/dialog.js';
import { placeError, textField } from '../../ui/fields.js';
import { toast, toastWarning } from '../../ui/toast.js';

/** `members` are the [name, JSON text] pairs that the editors hold. */
export function saveDialog(bus, members) {
  const fields = [
    textField({ label: 'Name', pointer: '/name', placeholder: 'large-orders', hint: 'It cannot change later. Left empty, the bus makes one up.' }),
    textField({ label: 'Sink', pointer: '/sink', placeholder: 'https://example.com/hook' }),
    textField({ label: 'Mode', pointer: '/mode', choices: ['structured', 'binary', 'batch'], hint: 'In binary mode the body is the data alone, which suits chat webhooks.' }),
    textField({ label: 'Start', pointer: '/start', choices: ['latest', 'earliest'], hint: 'With earliest, the events already in the log are delivered too.' }),
  ];
  dialog({
    title: 'Save as a subscription',
    content: [h('p', 'It takes the filter and the transformer as they are, on the bus ', h('b', bus), '.'), fields.map(({ element }) => element)],
    action: 'Create the subscription',
    place: (error) => placeError(fields, error.status === 409 ? { errors: [{ pointer: '/name', detail: error.message }] } : error),
    async submit() {
      const [name, sink, mode, start] = fields.map(({ input }) => input.value.trim() && JSON.stringify(input.value.trim()));
      const body = object([['name', name], ['bus', JSON.stringify(bus)], ...members, ['sink', sink], ['protocolsettings', object([['mode', mode]])], ['start', start]]);
      const { value } = await request('POST', 'subscriptions', { body });
      toast('Created ', h('b', value.id), '.');
      for (const { detail } of value.warnings ?? []) toastWarning(detail);
      location.hash = href.subscription(value.id);
    },
  });
}
