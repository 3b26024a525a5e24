// What an empty bus suggests.

import { path } from '../lib/api.js';
import { curlCommand } from './code.js';

export const subscribeCommand = () => curlCommand('subscriptions',
  { name: 'orders', filters: [{ prefix: { type: 'order.' } }], sink: 'http://127.0.0.1:9090/' });

export const publishCommand = (bus) => curlCommand(path`buses/${bus}/events`,
  { id: '1', source: '/shop', type: 'order.paid', data: { total: 42 } });
