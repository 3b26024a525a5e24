// Reads and writes sources.

import { APIError, path, request, unlessMissing } from '../../lib/api.js';

// Users name the attributes, and one called "event" or "value" is a string like any other.
const verbatim = new Set();

export const sourceURL = (name) => path`sources/${name}`;

export const readSource = async (name, signal) => (await request('GET', sourceURL(name), { signal, verbatim })).value;

/**
 * Writes a source in place of `base`, the version that the user saw, or with null as a new one. A PUT replaces whatever is
 * there, and its masks would keep the wrong secrets of a newer version, so this looks first.
 */
export async function writeSource(name, base, body) {
  const current = await unlessMissing(readSource(name));
  if (!base && current) {
    throw new APIError(409, 'The name is taken.', [{ pointer: '/name', detail: 'A source of this name exists. Choose another name, or edit that one.' }]);
  }
  if (base && current?.version !== base.version) {
    throw new APIError(412, 'Someone else has changed or deleted this source, so nothing was saved. Close this and try again.');
  }
  await request('PUT', sourceURL(name), { body, verbatim });
}
