// Calls the REST API.

import { decode } from './json.js';
import { savedToken } from './session.js';

/** The most that the bus lists at once. */
export const LARGEST_PAGE = 1000;

// A request that hangs would otherwise stop a page's polling without a word.
const TIMEOUT_MS = 60_000;
// The members of answers that hold what users wrote, and so stay JSON text.
const VERBATIM = new Set(['event', 'output', 'value', 'filters', 'transformer', 'config', 'labels']);

/** A refusal by the bus, or with status 0 a failure to reach it. `errors` are its {pointer, detail, column}. */
export class APIError extends Error {
  constructor(status, message, errors = []) {
    super(message);
    Object.assign(this, { status, errors });
  }
}

let unauthorized;

/** Sets what happens when the bus refuses the session's token, which the handler is given. */
export function onUnauthorized(handler) {
  unauthorized = handler;
}

/** Tags a template as a path, escaping what is put into it. Paths are relative, so a proxy may add a prefix. */
export const path = (strings, ...values) => String.raw({ raw: strings }, ...values.map(encodeURIComponent));

/** Returns "?name=value…" for the values that are set. An array repeats its name. */
export function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().filter(Boolean).map((one) => [name, one]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : '';
}

/** Decodes the bus's JSON, leaving events, filters and transformers as text. */
export const decodeAnswer = (text) => decode(text, VERBATIM);

/** Sends a request and returns the Response if it succeeded. `token` tries a token in place of the saved one. */
export async function open(method, url, { query, body, headers, signal, token }) {
  const bearer = token ?? savedToken();
  const response = await reach(fetch(url + queryString(query), {
    method, body, signal, cache: 'no-store',
    headers: { ...(body && { 'Content-Type': 'application/json' }), ...(bearer && { Authorization: `Bearer ${bearer}` }), ...headers },
  }));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  signal.throwIfAborted();
  // The refusal of a token that has since been replaced says nothing about the new one.
  if (response.status === 401 && token === undefined && bearer === savedToken()) unauthorized(bearer);
  throw new APIError(response.status, problem.detail ?? `The bus answered with status ${response.status}.`, problem.errors);
}

/** Waits for a step on the network, and turns its failure into an APIError. */
export async function reach(step) {
  try {
    return await step;
  } catch (error) {
    throw error.name === 'AbortError' ? error : new APIError(0, 'The bus does not answer. Check that it is running.');
  }
}

/**
 * Sends a request and returns {value, text, headers, next}, where `next` is the cursor of the following page.
 * Once `signal` has aborted it always throws, so that an answer that is no longer wanted is never shown.
 * `noTimeout` lifts its time limit. `verbatim` names the members that stay JSON text, in place of the usual ones.
 */
export async function request(method, url, options = {}) {
  const signal = AbortSignal.any([!options.noTimeout && AbortSignal.timeout(TIMEOUT_MS), options.signal].filter(Boolean));
  const response = await open(method, url, { ...options, signal });
  const text = await reach(response.text());
  options.signal?.throwIfAborted();
  const link = response.headers.get('Link')?.match(/<([^>]*)>;\s*rel="next"/);
  return {
    text,
    headers: response.headers,
    value: text ? decode(text, options.verbatim ?? VERBATIM) : null,
    next: link ? new URL(link[1], response.url).searchParams.get('after') : null,
  };
}

/** Returns the decoded answer to a GET. */
export const read = async (url, signal, query) => (await request('GET', url, { signal, query })).value;

/** Waits for a request, and returns null if the bus has no such thing. */
export async function unlessMissing(answer) {
  try {
    return await answer;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
