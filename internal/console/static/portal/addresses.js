// The portal's addresses. None is one of the console's, so an address tells which of the two it was meant for.

import { path, queryString } from '../lib/api.js';

export const to = {
  endpoints: () => '#/endpoints',
  endpoint: (id, query) => path`#/endpoints/${id}` + queryString(query),
  newEndpoint: () => '#/new-endpoint',
  editEndpoint: (id) => path`#/edit-endpoint/${id}`,
  activity: (query) => `#/activity${queryString(query)}`,
  catalog: (bus) => `#/event-types${queryString({ bus })}`,
};
