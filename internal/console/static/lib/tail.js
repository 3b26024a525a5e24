// Reads a bus's live tail. EventSource cannot send a bearer token, so this reads the stream through fetch.

import { APIError, open, reach } from './api.js';

/**
 * Opens the stream and returns an async iterator over the `data` of its messages, in batches as they arrive.
 * The texts are left undecoded, since on a busy bus most of them are never shown.
 */
export async function tail(url, query, signal) {
  const response = await open('GET', url, { query, signal, headers: { Accept: 'text/event-stream' } });
  return batches(response.body.pipeThrough(new TextDecoderStream()).getReader(), signal);
}

async function* batches(reader, signal) {
  let unfinished = '';
  for (;;) {
    const { value, done } = await reach(reader.read());
    signal.throwIfAborted();
    if (done) return;
    const messages = (unfinished + value).split('\n\n');
    unfinished = messages.pop();
    yield messages.map(dataOf).filter(Boolean);
  }
}

// The bus writes each message's data on one line.
function dataOf(message) {
  const lines = message.split('\n');
  const field = (name) => lines.find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
  if (field('event') !== 'error') return field('data');
  const { status, detail } = JSON.parse(field('data'));
  throw new APIError(status, detail);
}
