// The playground's {bus, filters, transformer, event}: kept for the tab's life, or taken from the bus.
// Its `starter` has the filters and transformer that last came with a type's example, to tell whether they were edited.

import { APIError, path, read } from '../../lib/api.js';
import { readType } from '../../lib/eventtypes.js';
import { entries, format } from '../../lib/json.js';
import { homeBus, seesBus, sessionKey } from '../../lib/session.js';
import { tabStorage } from '../../lib/storage.js';
import { EXAMPLES } from './examples.js';

export function savedDraft() {
  const saved = JSON.parse(tabStorage.get(sessionKey('playground')));
  // It may have been made with an earlier token, which saw other buses.
  return saved && seesBus(saved.bus) ? saved : { bus: homeBus(), ...EXAMPLES[0] };
}

export const saveDraft = (draft) => tabStorage.set(sessionKey('playground'), JSON.stringify(draft));

/**
 * Returns the parts of a draft that an address names: a type's example, or else a subscription's parts and the event at
 * a position or the newest. `current` is the draft that they will go into.
 */
export async function linkedDraft({ subscription, bus = homeBus(), position, type }, current, signal) {
  if (type) return typeDraft(bus, type, current, signal);
  const draft = { bus };
  if (subscription) {
    const stored = await read(path`subscriptions/${subscription}`, signal);
    Object.assign(draft, { bus: stored.bus, filters: asFilters(stored), transformer: stored.transformer ? format(stored.transformer) : '' });
  }
  const events = path`buses/${draft.bus}/events`;
  const [stored] = position ? [await read(events + path`/${position}`, signal)] : await read(events, signal, { order: 'newest', limit: 1 });
  return stored ? { ...draft, event: format(stored.event) } : draft;
}

// The filter of another example would only turn the event away, so it is replaced. What the user wrote is kept.
async function typeDraft(bus, type, current, signal) {
  const { example } = await readType(bus, type, signal);
  if (!example) throw new APIError(404, `The type ${type} has no example yet. Publish an event of it, or give its schema examples.`);
  const untouched = [...EXAMPLES, current.starter].some((one) => one?.filters === current.filters && one.transformer === current.transformer);
  const starter = { filters: format(JSON.stringify({ exact: { type } })), transformer: '' };
  return { bus, event: format(example), ...(untouched && { ...starter, starter }) };
}

// A subscription's tenant, source and types are written as filters, so that all that selects is in one editor.
function asFilters({ tenant, source, types = [], filters = '[]' }) {
  const restrictions = [
    tenant && { exact: { tenant } },
    source && { exact: { source } },
    types.length > 0 && { any: types.map((type) => ({ exact: { type } })) },
  ].filter(Boolean).map((filter) => JSON.stringify(filter));
  return format(`[${[...restrictions, ...entries(filters).map(([, text]) => text)].join(',')}]`);
}
