// The workers of a pull subscription: what they hold, when they last asked, and how to be one.

import { h } from '../../lib/dom.js';
import { fromNow } from '../../lib/format.js';
import { cliCommand, curlCommand } from '../../ui/code.js';
import { figure, tiles, timestamp } from '../../ui/layout.js';

export function workersPanel({ id, url }, { leased, waiting, lastreceive }) {
  const asked = waiting > 0 ? 'now' : lastreceive ? timestamp(lastreceive, fromNow) : 'never';
  return h('section.card.workers', { 'data-key': 'workers', 'aria-label': 'Workers' },
    tiles(
      ['Leased', figure(leased), 'events that workers hold'],
      ['Waiting', figure(waiting), 'requests for an event'],
      ['Last asked', h('span.figure', asked), 'by any worker']),
    h('details', { open: !lastreceive },
      h('summary', 'Get its events'),
      h('p', 'This prints events and acknowledges them, so other workers do not get them. Add ', h('code', '--forward URL'), ' to post each to a local program.'),
      cliCommand('receive', id),
      h('p', 'Or lease them over HTTP, and acknowledge each by its receipt before the lease runs out.'),
      curlCommand(`${url}/receive`, { max: 10, wait: '30s' }),
      curlCommand(`${url}/ack`, { receipts: ['RECEIPT'] })));
}
