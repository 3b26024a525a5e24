// One source: where its sender posts or what it reads, and what came of that.

import { read } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { href } from '../../lib/routes.js';
import { poll } from '../../lib/tasks.js';
import { busAdminButton, linkButton } from '../../ui/controls.js';
import { warningNotices } from '../../ui/diagnosis.js';
import { busLink, itemFrame } from '../../ui/item.js';
import { tenantLink } from '../../ui/labels.js';
import { readSource, sourceURL } from './api.js';
import { sourceDialog } from './form.js';
import { KINDS, NATS } from './kinds.js';
import { rotateDialog, rotationNotice } from './rotation.js';
import { addressCard, readerCard, templatesCard } from './setup.js';
import { fallbackNotice, refusalsCard, sourceHealth, statusTiles } from './status.js';

const REFRESH_MS = 2000;

// A secret that was made up for a new source waits here for that source's page. It is never in the address or in storage.
let handedOver = null;

/** Goes to the page of a source that was just created, which shows `secret` this once. */
export function openNewSource(name, secret) {
  handedOver = { name, secret };
  location.hash = href.source(name);
}

export function sourcePage({ id: name }, signal) {
  const frame = itemFrame({ noun: 'source', name, list: href.sources() }, signal);
  let secret = handedOver?.name === name ? handedOver.secret : null;
  handedOver = null;
  let status = null;

  // The source is drawn even if its status cannot be had, since a secret that was made up has no other chance to be seen.
  const polling = poll({ signal, interval: REFRESH_MS, report: frame.report }, async (run) => {
    const source = await readSource(name, run);
    draw(source);
    status = await read(`${sourceURL(name)}/status`, run);
    draw(source);
  });

  function draw(source) {
    patch(frame.health, status && sourceHealth(status).badge);
    patch(frame.facts, h('span', KINDS.get(source.kind).title), h('span', { 'aria-label': 'to' }, '→'), busLink(source.bus), tenantLink(source.tenant));
    patch(frame.actions,
      linkButton('See the bus’s events', href.events({ bus: source.bus }), { symbol: 'events' }),
      busAdminButton('Edit', edit, { symbol: 'edit' }),
      source.secrets?.length > 0 && busAdminButton('Rotate the secret', rotate, { symbol: 'replay' }),
      busAdminButton('Delete', () => confirmDeletion(source), { symbol: 'trash' }));
    patch(frame.summary,
      source.kind === NATS ? readerCard(source, status?.reader) : addressCard(source, secret),
      rotationNotice(source, polling.refresh),
      status && [statusTiles(status), refusalsCard(status), fallbackNotice(status)],
      warningNotices(source.warnings ?? []),
      templatesCard(source));
  }

  // A secret that is still on show may have been replaced by what was saved, so it goes.
  function saved(madeUp) {
    secret = madeUp;
    polling.refresh();
  }

  const edit = async () => sourceDialog(await readSource(name, signal), (_, madeUp) => saved(madeUp), signal);
  const rotate = async () => rotateDialog(await readSource(name, signal), saved);
  const confirmDeletion = ({ kind }) => frame.confirmDeletion(sourceURL(name), [
    h('b', name), kind === NATS ? ' goes for good, and its stream is no longer read.' : ' goes for good, with its secrets, and its sender is refused.',
    ' The events stay in the log.',
  ]);

  return h('div.page', frame.elements);
}
