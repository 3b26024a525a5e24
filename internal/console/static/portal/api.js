// The portal's requests, whose refusals are put into a customer's words.

import { APIError, LARGEST_PAGE, path, request } from '../lib/api.js';
import { TYPE_VERBATIM } from '../lib/eventtypes.js';
import { caller, ownBuses, SYSTEM_BUS } from '../lib/session.js';
import { plainRefusal, plainText } from './wording.js';

export const endpointURL = (id) => path`subscriptions/${id}`;

/** Like `request` of lib/api.js, with its refusals reworded. */
export async function ask(method, url, options) {
  try {
    return await request(method, url, options);
  } catch (error) {
    if (!(error instanceof APIError)) throw error;
    throw new APIError(error.status, plainRefusal(error, url), error.errors.map((fault) => ({ ...fault, detail: plainText(fault.detail) })));
  }
}

export const read = async (url, signal, query) => (await ask('GET', url, { signal, query })).value;

export const post = async (url, body = {}) => (await ask('POST', url, { body: JSON.stringify(body) })).value;

/**
 * Writes the JSON text that `change({value, text})` makes of an endpoint's newest version. Starting from that text keeps
 * every field that the portal does not show.
 */
export async function changeEndpoint(id, change) {
  const current = await ask('GET', endpointURL(id));
  await ask('PUT', endpointURL(id), { body: change(current), headers: { 'If-Match': `"${current.value.version}"` } });
}

/** Returns all the pages of a list as one. */
export async function readAll(url, signal, verbatim) {
  const all = [];
  let after = null;
  do {
    const { value, next } = await ask('GET', url, { signal, verbatim, query: { after, limit: LARGEST_PAGE } });
    all.push(...value);
    after = next;
  } while (after);
  return all;
}

/** Returns the event types of a bus, whose examples are JSON text. */
export const eventTypes = (bus, signal) => readAll(path`buses/${bus}/types`, signal, TYPE_VERBATIM);

/** Returns the buses to choose from, with the default first. The system bus is among them only if the token names it. */
export function offeredBuses() {
  const buses = ownBuses().toSorted((a, b) => (b === 'default') - (a === 'default'));
  return buses.length > 0 && caller().buses?.includes(SYSTEM_BUS) ? [...buses, SYSTEM_BUS] : buses;
}
