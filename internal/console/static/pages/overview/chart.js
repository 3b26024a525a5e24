// A card with one rate: its present value and its plot.

import { h, patch, svg, uniqueID } from '../../lib/dom.js';
import { clock, compact, rate } from '../../lib/format.js';
import { MAX_WINDOW_MS } from './rates.js';

// The window starts this short, so that a fresh page soon shows a shape, and then grows with the readings.
const MIN_WINDOW_MS = 30_000;

/** Returns the next round number at or above n whose half is round too. */
function ceiling(n) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return magnitude * [1, 2, 3, 4, 6, 8, 10].find((step) => step * magnitude >= n);
}

const ago = (ms) => (ms < 120_000 ? `${Math.round(ms / 1000)} s ago` : `${Math.round(ms / 60_000)} min ago`);

/** Returns the card, and `update(runs, total)` for what rates.js recorded and the running total's text. */
export function chart({ title, name, unit }) {
  const gradient = uniqueID();
  const readout = h('div.readout');
  const total = h('span.muted');
  const plot = h('div.plot', { role: 'img', onpointermove: point, onpointerleave: point });
  let runs = [];
  let pointed = null; // how far across the plot the pointer is, from 0 to 1

  function point(event) {
    const { left, width } = plot.querySelector('svg')?.getBoundingClientRect() ?? {};
    pointed = event.type === 'pointermove' && width ? (event.clientX - left) / width : null;
    draw();
  }

  function draw() {
    const points = runs.flat();
    const newest = points.at(-1);
    const span = newest ? Math.min(Math.max(newest.time - points[0].time, MIN_WINDOW_MS), MAX_WINDOW_MS) : MIN_WINDOW_MS;
    const peak = Math.max(0, ...points.map((p) => p[name]));
    const top = ceiling(peak * 1.1);
    const x = (p) => (100 * (1 - (newest.time - p.time) / span)).toFixed(2);
    const y = (p) => (100 * (1 - p[name] / top)).toFixed(2);
    const distance = (p) => Math.abs(x(p) - 100 * pointed);
    const shown = pointed === null ? newest : points.toSorted((a, b) => distance(a) - distance(b))[0];

    patch(readout, h('strong', shown ? rate(shown[name]) : '–'), h('span', unit, shown !== newest && ` at ${clock(shown.time)}`));
    plot.ariaLabel = `${title} since ${ago(span)}, with a peak of ${rate(peak)} ${unit}`;
    patch(plot,
      h('div.y-axis', [top, top / 2, 0].map((value) => h('span', compact(value)))),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
        svg('linearGradient', { id: gradient, x2: 0, y2: 1 }, svg('stop', { offset: 0 }), svg('stop', { offset: 1 })),
        svg('path.grid', { d: 'M0 0H100M0 50H100M0 100H100' }),
        runs.map((run) => {
          const line = `M${run.map((p) => `${x(p)} ${y(p)}`).join('L')}`;
          return [svg('path.area', { d: `${line}V100H${x(run[0])}z`, fill: `url(#${gradient})` }), svg('path.line', { d: line })];
        }),
        shown !== newest && svg('path.grid', { d: `M${x(shown)} 0V100` }),
        shown && svg('path.dot', { d: `M${x(shown)} ${y(shown)}h.01` })),
      h('div.x-axis', h('span', ago(span)), h('span', 'now')));
  }

  draw();
  return {
    element: h(`section.card.chart.${name}`, h('header', h('h2', title), total), readout, plot),
    update(recorded, totalText) {
      runs = recorded;
      patch(total, totalText);
      draw();
    },
  };
}
