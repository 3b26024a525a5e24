// The portal's sections, and the page for each route. The portal is what a tenant's token gets in place of the console.

import { remember } from '../lib/routes.js';
import { activityPage } from './activity.js';
import { to } from './addresses.js';
import { catalogPage } from './catalog.js';
import { editEndpointPage, newEndpointPage } from './endpoint/form.js';
import { endpointPage } from './endpoint/page.js';
import { endpointsPage } from './endpoints.js';

export const PORTAL_SECTIONS = [
  { section: 'endpoints', title: 'Endpoints', symbol: 'subscriptions', key: 'n', below: ['', 'new-endpoint', 'edit-endpoint'] },
  { section: 'activity', title: 'Events', symbol: 'events', key: 'e' },
  { section: 'event-types', title: 'Event types', symbol: 'types', key: 't' },
];

const PAGES = new Map([
  ['endpoints', (route, signal) => (route.id ? endpointPage : endpointsPage)(route, signal)],
  ['new-endpoint', newEndpointPage],
  ['edit-endpoint', editEndpointPage],
  ['activity', activityPage],
  ['event-types', catalogPage],
]);

export const isPortalSection = (section) => PAGES.has(section);

export function portalPage(route, signal) {
  if (isPortalSection(route.section)) return PAGES.get(route.section)(route, signal);
  remember(to.endpoints());
  return endpointsPage(route, signal);
}
