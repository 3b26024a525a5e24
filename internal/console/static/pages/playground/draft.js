// The playground's {bus, filters, transformer, event}: kept for the tab's life, or taken from the bus.

import { path, read } from '../../lib/api.js';
import { entries, format } from '../../lib/json.js';
import { EXAMPLES } from './examples.js';

const DRAFT_KEY = 'eventbus.playground';

export const savedDraft = () => JSON.parse(sessionStorage.getItem(DRAFT_KEY)) ?? { bus: 'default', ...EXAMPLES[0] };

export function saveDraft(draft) {
  try {
    sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
  } catch {
    sessionStorage.removeItem(DRAFT_KEY); // it is past the browser's quota, and an older draft would mislead
  }
}

/** Returns the parts of a draft that an address names: a subscription's, and the event at a position or the newest. */
export async function linkedDraft({ subscription, bus = 'default', position }, signal) {
  const draft = { bus };
  if (subscription) {
    const stored = await read(path`subscriptions/${subscription}`, signal);
    Object.assign(draft, { bus: stored.bus, filters: asFilters(stored), transformer: stored.transformer ? format(stored.transformer) : '' });
  }
  const events = path`buses/${draft.bus}/events`;
  const [stored] = position ? [await read(events + path`/${position}`, signal)] : await read(events, signal, { order: 'newest', limit: 1 });
  return stored ? { ...draft, event: format(stored.event) } : draft;
}

// A subscription's source and types are written as filters, so that all that selects is in one editor.
function asFilters({ source, types = [], filters = '[]' }) {
  const restrictions = [
    source && { exact: { source } },
    types.length > 0 && { any: types.map((type) => ({ exact: { type } })) },
  ].filter(Boolean).map((filter) => JSON.stringify(filter));
  return format(`[${[...restrictions, ...entries(filters).map(([, text]) => text)].join(',')}]`);
}
