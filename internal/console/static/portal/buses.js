// The choice of a bus, which a customer meets only if the token sees several.

import { h } from '../lib/dom.js';
import { select } from '../ui/controls.js';
import { emptyState, pageHeader } from '../ui/layout.js';
import { offeredBuses } from './api.js';
import { busName } from './wording.js';

/** Returns the bus that an address names if it is on offer, and otherwise the default. It is undefined if there is none. */
export const chosenBus = (query) => offeredBuses().find((bus) => bus === query.bus) ?? offeredBuses()[0];

export const busChoice = (current, onChange) => offeredBuses().length > 1
  && select('Events from', offeredBuses().map((bus) => [bus, `From: ${busName(bus)}`]), current, onChange);

export const noBusPage = (title) => h('div.page', pageHeader(title),
  h('section.card', emptyState('inbox', 'No events are offered yet', 'Ask whoever gave you this link to set them up.')));
