// Reads and writes the event types of a bus. Their schemas and examples stay JSON text.

import { path, request } from './api.js';

export const TYPE_VERBATIM = new Set(['schema', 'example']);

export const typeURL = (bus, type) => path`buses/${bus}/types/${type}`;

/** Returns a page of types as {value, next}. */
export const listTypes = (bus, query, signal) => request('GET', path`buses/${bus}/types`, { query, signal, verbatim: TYPE_VERBATIM });

export const readType = async (bus, type, signal) => (await request('GET', typeURL(bus, type), { signal, verbatim: TYPE_VERBATIM })).value;

export const declareType = (bus, type, body) => request('PUT', typeURL(bus, type), { body, verbatim: TYPE_VERBATIM });
