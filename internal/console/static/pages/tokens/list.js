// Lists the stored tokens, and revokes them.

import { path, request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { fromNow } from '../../lib/format.js';
import { href, remember } from '../../lib/routes.js';
import { caller, savedToken } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { textToCopy } from '../../ui/code.js';
import { button, iconButton, pager, tenantBox } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { tenantLink } from '../../ui/labels.js';
import { card, emptyState, pageHeader, table, timestamp } from '../../ui/layout.js';
import { errorSlot, notice } from '../../ui/notice.js';
import { newSecret } from '../../ui/secrets.js';
import { toast } from '../../ui/toast.js';
import { tokenDialog } from './create.js';

const PAGE_SIZE = 50;
const REFRESH_MS = 5000;
const COLUMNS = ['Token', 'Scopes', ['Sees', 'wrap.optional'], ['Created', 'muted.optional'], ['Expires', 'muted.optional'], ['', 'end']];
const PURPOSE = 'Give each team, service and worker its own, which sees and does only what it needs.';

export function tokensPage({ query }, signal) {
  if (!savedToken()) return withoutTokens();
  let tenant = query.tenant ?? '';
  const [list, made] = [h('div.list'), h('div.stack', { tabindex: -1 })];
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const { value, next } = await request('GET', 'tokens', { signal: run, query: { tenant, after: pages.after(), limit: PAGE_SIZE } });
    patch(list, value.length > 0 ? table('Tokens', COLUMNS, value.map(row)) : nothing());
    pages.update(next);
  });

  const nothing = () => (tenant || pages.after() ? emptyState('search', 'No token fits', 'A tenant’s name must be whole.')
    : emptyState('key', 'No stored tokens yet', 'Those from flags and files are not listed here.'));

  const row = (token) => ({
    key: token.name,
    cells: [
      h('div.clip.name', h('b', { title: token.name }, token.name), token.name === caller().name && h('span.aside', 'yours')),
      h('div.scopes', token.scopes.join(', ')),
      narrowing(token),
      [timestamp(token.created, fromNow), ` by ${token.creator}`],
      token.expires ? timestamp(token.expires, fromNow) : 'never',
      Object.assign(button('Revoke', () => confirmRevocation(token)), { ariaLabel: `Revoke ${token.name}` }),
    ],
  });

  const confirmRevocation = ({ name }) => dialog({
    title: 'Revoke this token?',
    content: [
      h('p', h('b', name), ' stops working within 2 seconds, for good. The tokens and subscriptions that it has made stay.'),
      name === caller().name && notice('warn', 'You are signed in with this token, and will be signed out.'),
    ],
    action: 'Revoke the token',
    kind: 'danger',
    async submit() {
      await request('DELETE', path`tokens/${name}`);
      toast('Revoked ', h('b', name), '.');
      if (made.firstChild?.dataset.key === name) patch(made);
      polling.refresh();
    },
  });

  function created({ name, secret }) {
    const shown = card(`New token: ${name}`, iconButton('cross', 'Hide the secret', () => patch(made)), h('div.card-body', newSecret(secret)));
    shown.dataset.key = name;
    patch(made, shown);
    // The dialog gives the focus back as it closes, which would scroll away from the secret.
    setTimeout(() => made.focus());
    polling.refresh();
  }

  function narrow(name) {
    tenant = name;
    remember(href.tokens({ tenant }));
    pages.reset();
    polling.soon();
  }

  return h('div.page',
    pageHeader('Tokens', PURPOSE, button('New token', () => tokenDialog(tenant, created), { symbol: 'plus', kind: 'primary' })),
    errors.element,
    made,
    h('section.card', h('div.toolbar', tenantBox(tenant, narrow)), list, pages.element));
}

function narrowing({ tenant, buses, subscriptions }) {
  if (!tenant && !buses && !subscriptions) return h('span.muted', 'Everything');
  const chips = (kind, names = []) => names.map((name) => h('span.chip', { title: name }, `${kind}: ${name}`));
  return h('span.labels', tenantLink(tenant), chips('bus', buses), chips('subscription', subscriptions));
}

const withoutTokens = () => h('div.page', pageHeader('Tokens', PURPOSE), h('section.card', emptyState('key', 'This bus asks for no token',
  'Anyone who reaches it may do anything. Start it with an admin token, and make the others here.',
  textToCopy('export EVENTBUS_TOKEN=$(openssl rand -hex 24)\nEVENTBUS_TOKENS=admin:$EVENTBUS_TOKEN eventbus serve', 'Copy the command'))));
