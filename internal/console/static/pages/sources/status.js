// Shows a source's status: whether events arrive, and why requests or messages were refused.

import { h } from '../../lib/dom.js';
import { count, fromNow, plural, sentence } from '../../lib/format.js';
import { badge } from '../../ui/health.js';
import { card, figure, table, tiles, timestamp } from '../../ui/layout.js';
import { notice } from '../../ui/notice.js';

const CAUSES = new Map([
  ['signature', 'Bad signature'],
  ['timestamp', 'Bad timestamp'],
  ['toolarge', 'Too large'],
  ['timeout', 'Too slow'],
  ['invalid', 'Invalid'],
  ['overloaded', 'Overloaded'],
  ['unavailable', 'Not stored'],
]);

const causeName = (cause) => CAUSES.get(cause) ?? cause;
const unit = ({ reader }) => (reader ? 'message' : 'request');
// A Date has only milliseconds. Without their Z, times in UTC sort as text however many digits they have.
const isLater = (a, b) => a.slice(0, -1) > b.slice(0, -1);

/** Returns a source's `badge`, and a `remark` that explains it. */
export function sourceHealth({ reader, refusals: [refusal], lastaccepted }) {
  const health = (tone, text, remark) => ({ badge: badge(tone, text), remark });
  if (reader?.state === 'failing') return health('bad', 'Failing', sentence(reader.error ?? ''));
  if (reader?.state === 'connecting') return health('info', 'Connecting');
  if (refusal && !(lastaccepted && isLater(lastaccepted, refusal.time))) return health('warn', 'Refusing', `${fromNow(refusal.time)}: ${refusal.detail}`);
  if (lastaccepted) return health('good', 'Receiving', `Last event ${fromNow(lastaccepted)}`);
  return health('neutral', 'Waiting', 'Nothing has come since the bus started');
}

export function statusTiles(status) {
  const { accepted, lastaccepted, duplicates, refused, fallbacks } = status;
  return tiles(
    ['Accepted', figure(accepted), lastaccepted ? ['events, the last ', timestamp(lastaccepted, fromNow)] : 'events since the bus started'],
    ['Duplicates', figure(duplicates), 'events that the bus had already'],
    ['Refused', figure(refused, 'bad'), `${unit(status)}s`],
    ['Fallbacks', figure(fallbacks), 'where a template did not fit']);
}

export function fallbackNotice(status) {
  const { fallbacks, lastfallback } = status;
  return lastfallback && notice('warn',
    h('p', h('b', `The attributes or the split did not fit ${plural(fallbacks, unit(status))}`), ' · accepted all the same'),
    h('p', 'The last, ', timestamp(lastfallback.time, fromNow), ': ', h('span', lastfallback.detail)));
}

export function refusalsCard(status) {
  const { refusals, causes, reader } = status;
  const totals = Object.entries(causes).filter(([, n]) => n > 0).sort(([, a], [, b]) => b - a).map(([cause, n]) => `${causeName(cause)}: ${count(n)}`);
  const row = ({ time, cause, detail, status: answer, address, delivery }) => {
    const facts = [answer && `HTTP ${answer}`, address && `from ${address}`, delivery && `${reader ? 'sequence' : 'delivery'} ${delivery}`];
    return {
      key: `${time} ${cause}`,
      cells: [timestamp(time), [h('b', causeName(cause)), ': ', h('span', detail), h('p', facts.filter(Boolean).join(' · '))]],
    };
  };
  return refusals.length > 0 && card('Recent refusals', h('span.muted.causes', totals.join(' · ')),
    h('div.list', table(`Refused ${unit(status)}s`, [['Time', 'muted'], ['Reason', 'wrap']], refusals.map(row))));
}
