// Boxes that tell of a problem or a state.

import { APIError } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { caller, savedToken } from '../lib/session.js';
import { icon } from './icons.js';

const SYMBOLS = { bad: 'alert', warn: 'alert', info: 'info' };

/** Returns a box in the tone "bad", "warn" or "info". */
export const notice = (tone, ...content) => h(`div.notice.${tone}`, icon(SYMBOLS[tone]), h('div', content));

/** Says what went wrong and what to do. An error that is not the bus's is a fault of the console, and is logged too. */
export function errorText(error) {
  if (!(error instanceof APIError)) reportError(error);
  const text = sentence(error.message);
  return error.status === 403 && savedToken() && caller() && !caller().tenant ? `${text.replace(/\.?$/, '.')} Sign out, at the top right, to change tokens.` : text;
}

/** Returns a place for an error, and `report(error)`, which shows it there; null clears it. */
export function errorSlot() {
  const element = h('div.error-slot', { role: 'alert' });
  return { element, report: (error) => patch(element, error && notice('bad', errorText(error))) };
}
