// Lists the sources, each with whether its events arrive.

import { read, unlessMissing } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { href, remember } from '../../lib/routes.js';
import { homeBus, SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { busAdminButton, pager, searchBox } from '../../ui/controls.js';
import { tenantLink } from '../../ui/labels.js';
import { emptyState, figure, pageHeader, table } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { sourceURL } from './api.js';
import { sourceDialog } from './form.js';
import { KINDS } from './kinds.js';
import { openNewSource } from './page.js';
import { sourceHealth } from './status.js';

// Each row costs a request for its status, which asks every replica. So a page is short, and asks for a few at a time.
const PAGE_SIZE = 20;
const STATUSES_AT_ONCE = 4;
const REFRESH_MS = 5000;
const COLUMNS = ['Source', ['Health', 'grow'], ['Kind', 'optional'], ['Bus', 'optional.muted'], ['Accepted', 'number.optional'], ['Refused', 'number']];

export function sourcesPage({ query }, signal) {
  let search = query.q ?? '';
  const statuses = new Map();
  const list = h('div.list');
  const errors = errorSlot();
  const pages = pager(() => polling.refresh());

  const polling = poll({ signal, interval: REFRESH_MS, report: errors.report }, async (run) => {
    const after = pages.after() ?? '';
    const fitting = (await read('sources', run)).filter(({ name }) => name > after && name.toLowerCase().includes(search.toLowerCase()));
    const sources = fitting.slice(0, PAGE_SIZE);
    pages.update(fitting.length > PAGE_SIZE ? sources.at(-1).name : null);
    draw(sources);
    for (let from = 0; from < sources.length; from += STATUSES_AT_ONCE) {
      await Promise.all(sources.slice(from, from + STATUSES_AT_ONCE).map(async ({ name }) => {
        statuses.set(name, await unlessMissing(read(`${sourceURL(name)}/status`, run))); // It may have been deleted since it was listed.
      }));
      draw(sources);
    }
  });

  const draw = (sources) => patch(list, sources.length > 0 ? table('Sources', COLUMNS, sources.map(row)) : nothing());

  function row({ name, kind, bus, tenant }) {
    const status = statuses.get(name);
    const health = status && sourceHealth(status);
    return {
      key: name,
      cells: [
        [h('div.clip.name', h('a.row-link', { href: href.source(name) }, name)), tenant && h('div.about', tenantLink(tenant))],
        health && [health.badge, h('span.aside.optional', health.remark)],
        KINDS.get(kind).title,
        bus,
        status && figure(status.accepted),
        status && figure(status.refused, 'bad'),
      ],
    };
  }

  const nothing = () => (search || pages.after()
    ? emptyState('search', 'No source fits', 'The search looks for a part of the name, in any case.')
    : emptyState('sources', 'No sources yet', 'A source gives you a URL that GitHub, Stripe or any other sender can post to, or reads a NATS stream.'));

  function narrow(text) {
    search = text;
    remember(href.sources({ q: search }));
    pages.reset();
    polling.soon();
  }

  return h('div.page',
    pageHeader('Sources', 'Each one turns a sender’s webhooks, or the messages of a NATS stream, into events on a bus.',
      homeBus() !== SYSTEM_BUS && busAdminButton('New source', () => sourceDialog(null, openNewSource, signal), { symbol: 'plus', kind: 'primary' })),
    errors.element,
    h('section.card', h('div.toolbar', searchBox('Search by name', search, narrow)), list, pages.element));
}
