// Shows the page that the address names, and the sign-in form whenever the bus asks for a token.

import { onUnauthorized } from './lib/api.js';
import { h } from './lib/dom.js';
import { enterRoute } from './lib/routes.js';
import { latest } from './lib/tasks.js';
import { eventsPage } from './pages/events/page.js';
import { overviewPage } from './pages/overview/page.js';
import { playgroundPage } from './pages/playground/page.js';
import { signInPage } from './pages/signin.js';
import { sourcesPage } from './pages/sources/list.js';
import { sourcePage } from './pages/sources/page.js';
import { subscriptionPage } from './pages/subscription/page.js';
import { subscriptionsPage } from './pages/subscriptions.js';
import { typesPage } from './pages/types/list.js';
import { typePage } from './pages/types/page.js';
import { emptyState, pageHeader } from './ui/layout.js';
import { listenForShortcuts } from './ui/shortcuts.js';
import { toasts } from './ui/toast.js';
import { topBar } from './ui/topbar.js';

const listOrItem = (list, item) => (route, signal) => (route.id ? item : list)(route, signal);

// A page takes the route and a signal that aborts when the page is left, and returns its element.
const pages = new Map([
  ['', overviewPage],
  ['subscriptions', listOrItem(subscriptionsPage, subscriptionPage)],
  ['sources', listOrItem(sourcesPage, sourcePage)],
  ['events', eventsPage],
  ['types', listOrItem(typesPage, typePage)],
  ['playground', playgroundPage],
]);

const unknownPage = () => h('div.page', pageHeader('Not found'),
  h('section.card', emptyState('search', 'The console has no such page', h('a', { href: '#/' }, 'Go to the overview'))));

const main = h('main', { tabindex: -1 });
const bar = topBar(main);
const nextPage = latest();

function show(page, route) {
  main.replaceChildren(page(route, nextPage()));
  bar.update(route.section);
  document.title = `${main.querySelector('h1').textContent} · eventbus`;
}

function showRoute() {
  const route = enterRoute();
  show(pages.get(route.section) ?? unknownPage, route);
}

function navigate() {
  showRoute();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

onUnauthorized(() => {
  show(() => signInPage(navigate), { section: null });
  main.querySelector('[name=token]').focus();
});
addEventListener('hashchange', navigate);
listenForShortcuts();
document.body.append(bar.element, main, toasts);
showRoute();
