// The console's sections, and the page for each route.

import { h } from '../lib/dom.js';
import { caller, homeBus, mayManageAll } from '../lib/session.js';
import { emptyState, pageHeader } from '../ui/layout.js';
import { eventsPage } from './events/page.js';
import { overviewPage } from './overview/page.js';
import { playgroundPage } from './playground/page.js';
import { sourcesPage } from './sources/list.js';
import { sourcePage } from './sources/page.js';
import { subscriptionPage } from './subscription/page.js';
import { subscriptionsPage } from './subscriptions.js';
import { tenantsPage } from './tenants/list.js';
import { tokensPage } from './tokens/list.js';
import { typesPage } from './types/list.js';
import { typePage } from './types/page.js';

export const SECTIONS = [
  { section: '', title: 'Overview', symbol: 'overview', key: 'o', list: overviewPage },
  { section: 'subscriptions', title: 'Subscriptions', symbol: 'subscriptions', key: 's', list: subscriptionsPage, item: subscriptionPage },
  { section: 'sources', title: 'Sources', symbol: 'sources', key: 'r', list: sourcesPage, item: sourcePage },
  { section: 'events', title: 'Events', symbol: 'events', key: 'e', list: eventsPage },
  { section: 'types', title: 'Types', symbol: 'types', key: 't', list: typesPage, item: typePage },
  { section: 'playground', title: 'Playground', symbol: 'filter', key: 'p', list: playgroundPage },
  { section: 'tenants', title: 'Tenants', symbol: 'people', key: 'n', list: tenantsPage, offered: mayManageAll },
  { section: 'tokens', title: 'Tokens', symbol: 'key', key: 'a', list: tokensPage, offered: mayManageAll },
];

const deadEnd = (heading, ...empty) => h('div.page', pageHeader(heading), h('section.card', emptyState(...empty)));
const toOverview = () => h('a', { href: '#/' }, 'Go to the overview');

export function consolePage(route, signal) {
  const found = SECTIONS.find(({ section }) => section === route.section);
  if (!found) return deadEnd('Not found', 'search', 'The console has no such page', toOverview());
  if (found.offered?.() === false) return deadEnd(found.title, 'key', 'This page needs an admin token with no narrowing', toOverview());
  if (!homeBus()) {
    return deadEnd(found.title, 'inbox', 'None of this token’s buses exists',
      `It is narrowed to ${caller().buses.join(', ')}. Have an admin create one of them, and reload.`);
  }
  return ((route.id && found.item) || found.list)(route, signal);
}
