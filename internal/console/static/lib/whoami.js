// Asks the bus whose a token is.

import { APIError, request } from './api.js';

/** Returns the `caller` and the `buses` of a session. With null for a token, it asks as someone who has none. */
export async function identify(token, signal) {
  // fetch refuses other characters in a header before it asks the bus.
  if (token !== null && !/^[ -~]+$/.test(token)) throw new APIError(400, token ? 'A token has only ASCII characters. Copy it again.' : 'Enter a token.');
  const ask = async (url) => (await request('GET', url, { token: token ?? '', signal })).value;
  const caller = await ask('whoami');
  const narrowed = caller.scopes.includes('read') && (caller.buses || caller.tenant);
  return { caller, buses: narrowed ? (await ask('buses')).map(({ name }) => name) : [] };
}
