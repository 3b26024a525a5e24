// The console's addresses. They live in the fragment, so the server has one page and sees no search terms.

import { path, queryString } from './api.js';

export const href = {
  subscriptions: (query) => `#/subscriptions${queryString(query)}`,
  subscription: (id, query) => path`#/subscriptions/${id}` + queryString(query),
  events: (query) => `#/events${queryString(query)}`,
  playground: (query) => `#/playground${queryString(query)}`,
};

/** Returns {section, id, query} for "#/section/id?query". */
export function currentRoute() {
  const [, section, id, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)(.*)$/s);
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { section, id: decodeURIComponent(id), query };
  } catch {
    return { section, id, query }; // a stray "%" typed by hand
  }
}

/** Records a page's state in the address without leaving the page, so that it can be reloaded and shared. */
export const remember = (address) => history.replaceState(null, '', address);
