// The events that the list shows: the newest of a log that fit a search, kept up to date from its tail.

import { decodeAnswer, path, read, request } from '../../lib/api.js';
import { filterJSON, looksLikeFilter } from '../../lib/filtertext.js';
import { get } from '../../lib/json.js';
import { tail } from '../../lib/tail.js';

// The list holds this many rows while it is live, and that many when older ones are asked for.
const LIVE_ROWS = 100;
const MAX_ROWS = 500;
// A search for text downloads every event, so it reads this many pages and then asks whether to go on.
const TEXT_PAGES_AT_ONCE = 20;
// A row keeps only as much of each text as a wide screen shows, since an event may be a mebibyte.
const PREVIEW_LENGTH = 200;

function rowOf({ position, acceptedat, event }) {
  const { id, source, type } = JSON.parse(event);
  // A plain slice would keep the whole answer that it was cut from in memory.
  const [shortID, shortSource, shortType, data] = [id, source, type, get(event, 'data')].map((text) => structuredClone(text.slice(0, PREVIEW_LENGTH)));
  return { position, acceptedat, id: shortID, source: shortSource, type: shortType, data };
}

/** Returns how a search is read: as "text" anywhere in an event, as a "filter", or as a whole id, type or source. */
export const readingOf = ({ field, q }) => field || (looksLikeFilter(q) ? 'filter' : 'text');

export class Feed {
  /** Newest first. Null until the first page has come. */
  rows = null;
  /** How many events have come since `merge` was last called. */
  waiting = 0;
  /** The cursor to older events, or null at the start of the range. */
  older = null;
  /** How many events the bus has looked at, and what percentage of the range is done. */
  searched = 0;
  percent = 0;

  #url;
  #query = {};
  #text = '';
  #from;
  #to;
  #arrived = [];
  // The position after which the tail goes on, or null in an empty log.
  #newest = null;
  #pagesRead = 0;

  constructor(view) {
    const reading = readingOf(view);
    this.#url = path`buses/${view.bus}/events`;
    [this.#from, this.#to] = [view.from, view.to];
    if (reading === 'text') this.#text = view.q.toLowerCase();
    else this.#query = { [reading]: reading === 'filter' ? filterJSON(view.q) : view.q };
  }

  #fits = (json) => !this.#text || json.toLowerCase().includes(this.#text);

  /** Loads the newest events that fit, and calls `onPage` after each request. */
  async load(signal, onPage) {
    // After a lost connection or a hidden tab, starting over is quicker than catching up, unless the search was long.
    if (this.#pagesRead <= 1 || this.#text) {
      // History ends and the tail begins at the same event, so that none is missed or shown twice.
      const [head] = await read(this.#url, signal, { order: 'newest', limit: 1 });
      const first = await this.#page({ to: this.#to || head?.position }, signal);
      Object.assign(this, { rows: [], waiting: 0, searched: 0 });
      [this.#arrived, this.#pagesRead] = [[], 0];
      this.#newest = head?.position ?? first.value[0]?.position ?? null;
      this.#add(first);
      onPage();
    }
    await this.#search(LIVE_ROWS - this.rows.length, TEXT_PAGES_AT_ONCE - 1, signal, onPage);
  }

  /** Adds older events, letting go of the newest if there are too many. */
  loadOlder(signal, onPage) {
    return this.#search(LIVE_ROWS, TEXT_PAGES_AT_ONCE, signal, onPage);
  }

  /** Calls `onConnected`, and then collects new events until the stream ends. */
  async follow(signal, onConnected) {
    const batches = await tail(this.#url, { ...this.#query, after: this.#newest, from: this.#from || (!this.#newest && 'earliest') }, signal);
    onConnected();
    for await (const batch of batches) {
      const fitting = batch.filter((json) => this.#fits(json.slice(json.indexOf('"event":') + '"event":'.length)));
      this.waiting += fitting.length;
      this.#arrived = [...this.#arrived, ...fitting].slice(-LIVE_ROWS);
      if (batch.length > 0) this.#newest = JSON.parse(batch.at(-1)).position;
    }
  }

  /** Moves the events that have come into the rows. */
  merge() {
    const rows = [...this.#arrived.map((json) => rowOf(decodeAnswer(json))).reverse(), ...this.rows];
    this.rows = rows.slice(0, LIVE_ROWS);
    if (rows.length > LIVE_ROWS || this.waiting > LIVE_ROWS) this.older = this.rows.at(-1).position;
    this.waiting = 0;
    this.#arrived = [];
  }

  async #search(wanted, textPages, signal, onPage) {
    for (let page = 0, found = 0; this.older && found < wanted && (!this.#text || page < textPages); page++) {
      found += this.#add(await this.#page({ to: this.#to || this.#newest, after: this.older }, signal));
      onPage();
    }
  }

  #page(bounds, signal) {
    return request('GET', this.#url, { signal, query: { ...this.#query, from: this.#from, ...bounds, order: 'newest', limit: LIVE_ROWS } });
  }

  // Returns how many rows the page gave.
  #add({ value, next, headers }) {
    const rows = value.filter(({ event }) => this.#fits(event)).map(rowOf);
    this.rows = [...this.rows, ...rows].slice(-MAX_ROWS);
    this.older = next;
    this.searched += Number(headers.get('Eventbus-Searched'));
    this.percent = Number(headers.get('Eventbus-Progress'));
    this.#pagesRead++;
    return rows.length;
  }
}
