// Short messages about what an action did.

import { h } from '../lib/dom.js';
import { forgetWithCaller } from '../lib/session.js';
import { icon } from './icons.js';
import { errorText } from './notice.js';

const SHOWN_MS = { good: 5000, bad: 12_000 };
const MAX_TOASTS = 3;

export const toasts = h('div.toasts', { role: 'status' });

forgetWithCaller(() => toasts.replaceChildren());

function show(tone, content) {
  const element = h(`div.toast.${tone}`, icon(tone === 'good' ? 'check' : 'alert'), h('span', content));
  toasts.append(element);
  if (toasts.children.length > MAX_TOASTS) toasts.firstChild.remove();
  setTimeout(() => element.remove(), SHOWN_MS[tone]);
}

export const toast = (...content) => show('good', content);
export const toastWarning = (...content) => show('bad', content);
export const toastError = (error) => show('bad', errorText(error));
