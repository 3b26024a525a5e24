// Line icons on a 16-unit grid. They are decoration: the text beside them carries the meaning.

import { svg } from '../lib/dom.js';

const RING = 'M14.2 8A6.2 6.2 0 1 1 1.8 8a6.2 6.2 0 0 1 12.4 0';

const PATHS = {
  alert: 'M8 2.2l6.3 11.3H1.7zM8 6.6v3M8 11.5v.1',
  check: 'M3.5 8.5l3 3 6-7',
  chevron: 'M6 3.5L10.5 8 6 12.5',
  copy: 'M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3',
  cross: 'M4 4l8 8M12 4l-8 8',
  dash: 'M4.5 8h7',
  download: 'M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M2.5 13.5h11',
  edit: 'M2.5 13.5l.7-3.2 7.8-7.8L13.5 5l-7.8 7.8zM9.5 4L12 6.5',
  events: 'M5.5 4h8.5M5.5 8h8.5M5.5 12h8.5M2.2 4h.1M2.2 8h.1M2.2 12h.1',
  exit: 'M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3',
  filter: 'M2 3h12L9.5 8.5V13l-3-1.3V8.5z',
  inbox: 'M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.7h3l1-1.7H14',
  info: `${RING}M8 7.4V11M8 5.1v.1`,
  key: 'M8 10.5a2.8 2.8 0 1 1-5.6 0 2.8 2.8 0 0 1 5.6 0M7.2 8.5l6-6M11.2 4.5l2 2',
  keyboard: 'M1.5 4h13v8.5h-13zM4.3 6.8h.1M6.7 6.8h.1M9.2 6.8h.1M11.6 6.8h.1M5.2 9.8h5.6',
  overview: 'M1.5 8.5h3l2-5.5 3 10 2-4.5h3',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  people: 'M8.4 5.2a2.4 2.4 0 1 1-4.8 0 2.4 2.4 0 0 1 4.8 0M1.5 13.5a4.5 4 0 0 1 9 0M10.6 3a2.4 2.4 0 0 1 0 4.4M12.2 10a4 4 0 0 1 2.3 3.5',
  person: 'M10.6 5.1a2.6 2.6 0 1 1-5.2 0 2.6 2.6 0 0 1 5.2 0M3 13.8a5 4 0 0 1 10 0',
  play: 'M4.5 3l8.5 5-8.5 5z',
  plus: 'M8 3v10M3 8h10',
  replay: 'M2.5 2.8v3.4h3.4M2.7 6.2A5.6 5.6 0 1 1 2.6 9.6',
  search: 'M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.4 10.4L14 14',
  send: 'M14 2L9.7 14 7 9 2 6.3zM14 2L7 9',
  sources: 'M9.5 2.5h4v11h-4M2 8h8M7 5l3 3-3 3',
  subscriptions: 'M1.5 8H14M4 8c4 0 2.5-4.5 6.5-4.5H14M4 8c4 0 2.5 4.5 6.5 4.5H14',
  theme: `${RING}M8 1.8v12.4M8 5l2.6-2.6M8 8.6l5-5M8 12.2l6-6`,
  trash: 'M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9',
  types: 'M2.2 2.2h5.6l6.2 6.2L8.4 14 2.2 7.8zM5.3 5.3h.1',
};

export const icon = (name) => svg('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': true }, svg('path', { d: PATHS[name] }));
