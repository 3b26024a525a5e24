// The console's addresses. They live in the fragment, so the server has one page and sees no search terms.

import { path, queryString } from './api.js';

export const href = {
  subscriptions: (query) => `#/subscriptions${queryString(query)}`,
  subscription: (id, query) => path`#/subscriptions/${id}` + queryString(query),
  sources: (query) => `#/sources${queryString(query)}`,
  source: (name) => path`#/sources/${name}`,
  events: (query) => `#/events${queryString(query)}`,
  types: (bus) => `#/types${queryString({ bus })}`,
  type: (bus, type) => path`#/types/${type}` + queryString({ bus }),
  playground: (query) => `#/playground${queryString(query)}`,
  tokens: (query) => `#/tokens${queryString(query)}`,
};

// The address of the page that is shown. After a navigation it differs from the browser's until `hashchange` fires.
let shown;

export const shownAddress = () => shown;

/**
 * Takes the browser's address for the page that is about to be shown, and returns "#/section/id?query" as
 * {section, id, query, parameters}. `query` has the last value of each name, and `parameters` all of them.
 */
export function enterRoute() {
  shown = location.hash;
  const [, section, id, search] = shown.match(/^#?\/?([^/?]*)\/?([^?]*)(.*)$/s);
  const parameters = new URLSearchParams(search);
  const query = Object.fromEntries(parameters);
  try {
    return { section, id: decodeURIComponent(id), query, parameters };
  } catch {
    return { section, id, query, parameters }; // a stray "%" typed by hand
  }
}

/** Records a page's state in the address without leaving the page, so that it can be reloaded and shared. */
export function remember(address) {
  if (location.hash !== shown) return; // the page is being left, and must not undo that
  history.replaceState(history.state, '', address);
  shown = location.hash;
}
