// Turns the bus's running totals into rates. They are kept here, so the plots outlive a visit to another page.

import { forgetWithCaller } from '../../lib/session.js';

export const MAX_WINDOW_MS = 300_000;
// Totals are read about once a second. A longer step means that nobody was looking, and is left as a gap.
const MAX_STEP_MS = 6000;
// Each rate spans this many steps, since replicas do not report in step with the console.
const SMOOTHING_STEPS = 3;
const TOTALS = ['accepted', 'delivered', 'failed'];

let recent = [];
let runs = [];

forgetWithCaller(() => { [recent, runs] = [[], []]; });

/** Adds a reading of /stats. Returns the unbroken runs of {time, accepted, delivered, failed} rates, oldest first. */
export function record(stats) {
  const reading = { ...stats, time: Date.parse(stats.time), who: stats.replicas.map(({ id }) => id).sort().join() };
  const last = recent.at(-1);
  if (last && reading.time <= last.time && last.time - reading.time < MAX_STEP_MS) return runs;
  // Totals jump when a replica comes, goes or restarts.
  const continues = last?.who === reading.who && Math.abs(reading.time - last.time) < MAX_STEP_MS
    && TOTALS.every((name) => reading[name] >= last[name]);
  if (continues) {
    const [first] = recent;
    const rates = TOTALS.map((name) => [name, (1000 * (reading[name] - first[name])) / (reading.time - first.time)]);
    if (recent.length === 1) runs.push([]);
    runs.at(-1).push({ time: reading.time, ...Object.fromEntries(rates) });
  }
  recent = [...(continues ? recent : []), reading].slice(-SMOOTHING_STEPS);
  runs = runs.map((run) => run.filter(({ time }) => time >= reading.time - MAX_WINDOW_MS)).filter((run) => run.length > 0);
  return runs;
}
