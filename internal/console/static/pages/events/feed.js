// The events that the list shows: the newest of a log that fit a search, kept up to date from its tail.

import { decodeAnswer, path, read, request } from '../../lib/api.js';
import { get } from '../../lib/json.js';
import { tail } from '../../lib/tail.js';

// The list holds this many rows while it is live, and that many when older ones are asked for.
const LIVE_ROWS = 100;
const MAX_ROWS = 500;
// A search reads this many pages before it asks whether to go on.
const PAGES_AT_ONCE = 20;
// A row keeps only as much of each text as a wide screen shows, since an event may be a mebibyte.
const PREVIEW_LENGTH = 200;

function rowOf({ position, acceptedat, event }) {
  const { id, source, type } = JSON.parse(event);
  // A plain slice would keep the whole answer that it was cut from in memory.
  const [shortID, shortSource, shortType, data] = [id, source, type, get(event, 'data')].map((text) => structuredClone(text.slice(0, PREVIEW_LENGTH)));
  return { position, acceptedat, id: shortID, source: shortSource, type: shortType, data };
}

export class Feed {
  /** Newest first. Null until the first page has come. */
  rows = null;
  /** How many events have come since `merge` was last called. */
  waiting = 0;
  /** The cursor to older events, or null at the start of the log. */
  older = null;

  #url;
  #query = {};
  #text = '';
  #arrived = [];

  /** `field` is id, type or source, which the bus compares whole, or "" to look for text anywhere in an event. */
  constructor({ bus, field, q }) {
    this.#url = path`buses/${bus}/events`;
    if (field) this.#query = { [field]: q };
    else this.#text = q.toLowerCase();
  }

  #fits = (json) => !this.#text || json.toLowerCase().includes(this.#text);

  /** Loads the newest events, calls `onLoaded`, and then collects new ones until the stream ends. */
  async follow(signal, onLoaded) {
    // History ends and the tail begins at the same event, so that none is missed or shown twice.
    const [head] = await read(this.#url, signal, { order: 'newest', limit: 1 });
    const { rows, next } = head ? await this.#search({ to: head.position }, signal) : { rows: [], next: null };
    const batches = await tail(this.#url, { ...this.#query, ...(head ? { after: head.position } : { from: 'earliest' }) }, signal);
    Object.assign(this, { rows, older: next, waiting: 0 });
    this.#arrived = [];
    onLoaded();
    for await (const batch of batches) {
      const fitting = batch.filter((json) => this.#fits(json.slice(json.indexOf('"event":') + '"event":'.length)));
      this.waiting += fitting.length;
      this.#arrived = [...this.#arrived, ...fitting].slice(-LIVE_ROWS);
    }
  }

  /** Moves the events that have come into the rows. Only these are ever decoded. */
  merge() {
    const rows = [...this.#arrived.map((json) => rowOf(decodeAnswer(json))).reverse(), ...this.rows];
    this.rows = rows.slice(0, LIVE_ROWS);
    if (rows.length > LIVE_ROWS || this.waiting > LIVE_ROWS) this.older = this.rows.at(-1).position;
    this.waiting = 0;
    this.#arrived = [];
  }

  /** Adds older events, letting go of the newest if there are too many. */
  async loadOlder(signal) {
    const { rows, next } = await this.#search({ after: this.older }, signal);
    this.rows = [...this.rows, ...rows].slice(-MAX_ROWS);
    this.older = next;
  }

  async #search({ to, after }, signal) {
    const rows = [];
    let next = after;
    for (let page = 0; page < PAGES_AT_ONCE && next !== null && rows.length < LIVE_ROWS; page++) {
      const answer = await request('GET', this.#url, { signal, query: { ...this.#query, to, after: next, order: 'newest', limit: LIVE_ROWS } });
      rows.push(...answer.value.filter(({ event }) => this.#fits(event)).map(rowOf));
      next = answer.next;
    }
    return { rows, next };
  }
}
