// Lists the tenants with what they have, and deletes them.

import { path, request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { plural } from '../../lib/format.js';
import { href } from '../../lib/routes.js';
import { savedToken } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { button, pager } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { textField } from '../../ui/fields.js';
import { emptyState, figure, pageHeader, table } from '../../ui/layout.js';
import { checked, readyToSend } from '../../ui/members.js';
import { errorSlot } from '../../ui/notice.js';
import { toast } from '../../ui/toast.js';
import { portalDialog } from './portal.js';

const PAGE_SIZE = 50;
const REFRESH_MS = 5000;
const COLUMNS = [['Tenant', 'grow'], ['Subscriptions', 'number.optional'], ['Sources', 'number.optional'], ['Tokens', 'number.optional'], ['', 'end']];

const belongings = ({ subscriptions, sources, tokens }) => `${plural(subscriptions, 'subscription')}, ${plural(sources, 'source')} and ${plural(tokens, 'token')}`;

export function tenantsPage(route, signal) {
  const list = h('div.list');
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const { value, next } = await request('GET', 'tenants', { signal: run, query: { after: pages.after(), limit: PAGE_SIZE } });
    patch(list, value.length > 0 ? table('Tenants', COLUMNS, value.map(row))
      : emptyState('people', pages.after() ? 'No more tenants' : 'No tenants yet', 'A tenant is only a name. It shows here once a subscription, a source or a token has it.'));
    pages.update(next);
  });

  function row(tenant) {
    const { name, subscriptions, sources, tokens } = tenant;
    return {
      key: name,
      cells: [
        h('a.row-link', { href: href.subscriptions({ tenant: name }) }, name),
        figure(subscriptions),
        figure(sources),
        tokens > 0 ? h('a.above', { href: href.tokens({ tenant: name }), 'aria-label': `${plural(tokens, 'token')} of ${name}` }, figure(tokens)) : figure(0),
        // A bus without tokens can make none for a portal.
        [savedToken() && button('Open the portal', () => portalDialog(name, polling.refresh, signal)), button('Delete', () => confirmDeletion(tenant))],
      ],
    };
  }

  // One click would otherwise end all of a customer's webhooks, so the name has to be typed.
  function confirmDeletion(tenant) {
    const typed = checked(textField({ label: 'Type its name to confirm', pointer: '/confirmation' }), (text) => text !== tenant.name && `Type ${tenant.name}.`);
    dialog({
      title: 'Delete this tenant?',
      content: [h('p', h('b', tenant.name), ` loses its ${belongings(tenant)} for good, with their backlogs and dead letters. Its events stay in the logs.`), typed.element],
      action: 'Delete the tenant',
      kind: 'danger',
      ready: () => readyToSend([typed]),
      async submit() {
        const { value } = await request('DELETE', path`tenants/${tenant.name}`, { noTimeout: true });
        toast('Deleted ', h('b', tenant.name), `, with ${belongings(value)}.`);
        polling.refresh();
      },
    });
  }

  return h('div.page',
    pageHeader('Tenants', 'Your customers, each of whom manages their own endpoints in the portal.'),
    errors.element,
    h('section.card', list, pages.element));
}
