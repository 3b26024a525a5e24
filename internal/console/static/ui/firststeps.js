// What an empty bus suggests.

import { path } from '../lib/api.js';
import { caller, homeBus, SYSTEM_BUS } from '../lib/session.js';
import { curlCommand } from './code.js';

export const subscribeCommand = () => curlCommand('subscriptions', {
  name: caller().subscriptions?.[0] ?? 'orders',
  bus: homeBus() === 'default' ? undefined : homeBus(),
  filters: [{ prefix: { type: 'order.' } }],
  sink: 'http://127.0.0.1:9090/',
});

/** Returns nothing for the system bus, to which nobody publishes. */
export const publishCommand = (bus) => bus !== SYSTEM_BUS && curlCommand(path`buses/${bus}/events`,
  { id: '1', source: '/shop', type: 'order.paid', data: { total: 42 } });
