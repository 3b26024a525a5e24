// A subscription's description and labels: how they are shown, and their fields.

import { h } from '../lib/dom.js';
import { entries } from '../lib/json.js';
import { href } from '../lib/routes.js';
import { icon } from './icons.js';
import { textMember, wide } from './members.js';
import { pairsMember } from './rows.js';

const listWith = (selector) => href.subscriptions({ label: selector });

/** Returns a link for each label in the JSON text, up to `most`. `address("KEY=VALUE")` says where one leads. */
export function labelLinks(json, { address = listWith, most = Infinity } = {}) {
  const selectors = entries(json ?? '{}').map(([key, value]) => `${key}=${JSON.parse(value)}`);
  const rest = selectors.slice(most);
  return selectors.length > 0 && h('span.labels',
    selectors.slice(0, most).map((selector) => h('a.chip', { href: address(selector), title: `List the subscriptions with ${selector}` }, selector.replace(/^([^=]*)=$/, '$1'))),
    rest.length > 0 && h('span.hint', { title: rest.join('\n') }, `+${rest.length}`));
}

/** Returns a link to the subscriptions of a tenant, if there is one. */
export const tenantLink = (tenant) => tenant && h('a.chip.tenant',
  { href: href.subscriptions({ tenant }), title: `List the subscriptions of the tenant ${tenant}` }, icon('person'), tenant);

export const aboutMembers = () => [
  wide(textMember('Description', '/description', { rows: 2, placeholder: 'What it is for, and whom to ask' })),
  pairsMember('Labels', '/labels', { noun: 'label', example: ['team', 'payments'] }),
];
