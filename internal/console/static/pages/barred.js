// What is shown in place of any page when the token does not get the user there.

import { h } from '../lib/dom.js';
import { caller } from '../lib/session.js';
import { icon } from '../ui/icons.js';
import { errorText } from '../ui/notice.js';

const barred = (symbol, title, text, ...more) => h('section.card.barred.empty', { role: 'alert' },
  h('span.empty-icon', icon(symbol)), h('h1.empty-title', title), h('p', text), more);

/** `signIn`, if it is given, leads on to the user's own token. */
export const endedLinkPage = (signIn) => barred('key', 'This link no longer works',
  'It has expired or was revoked, or you have signed out. Go back to the page that brought you here, and reload it for a new link.',
  signIn && h('button.link', { type: 'button', onclick: signIn }, 'Use a token of your own'));

export const unreachablePage = (error) => barred('alert', 'This page cannot be shown just now',
  error.status === 0 ? 'The server does not answer.' : errorText(error), h('p', 'It tries again by itself.'));

export const whyCannotRead = ({ scopes }) => `This token may only ${scopes.join(' and ')}. The console needs one with the read or the admin scope.`;

export const cannotReadPage = () => (caller().tenant
  ? barred('key', 'This link does not let you see your endpoints', 'Ask whoever gave it to you for one that may read them.')
  : barred('key', 'This token cannot read', whyCannotRead(caller())));
