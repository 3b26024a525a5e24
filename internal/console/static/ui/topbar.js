// The bar above every page: navigation, theme, who is signed in, and signing out.

import { h, patch } from '../lib/dom.js';
import { moment } from '../lib/format.js';
import { caller, may, savedToken } from '../lib/session.js';
import { framed, lastingStorage } from '../lib/storage.js';
import { iconButton } from './controls.js';
import { dialog } from './dialog.js';
import { icon } from './icons.js';
import { terms } from './layout.js';
import { showShortcuts } from './shortcuts.js';

const THEME_KEY = 'eventbus.theme';

// Going back to the system's own scheme forgets the choice, so that the console follows the system again.
function toggleTheme() {
  const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  if (lastingStorage.get(THEME_KEY) === other) lastingStorage.remove(THEME_KEY);
  else lastingStorage.set(THEME_KEY, other);
  applyTheme();
}

// The page around a frame knows its own theme, and may name that as ?theme=light or ?theme=dark.
function applyTheme() {
  const asked = framed ? new URLSearchParams(location.search).get('theme') : null;
  document.documentElement.dataset.theme = lastingStorage.get(THEME_KEY) ?? asked ?? 'system';
}

function showCaller() {
  const { name, scopes, buses, subscriptions, expires } = caller();
  dialog({
    title: 'Your token',
    content: terms([
      ['Name', name],
      ['Scopes', scopes.join(', ')],
      ['Buses', buses?.join(', ') ?? 'All'],
      ['Subscriptions', subscriptions?.join(', ') ?? 'All'],
      ['Expires', expires ? moment(expires) : 'Never'],
    ]),
  });
}

function signedInAs({ name, tenant }) {
  if (tenant) return !framed && h('span.caller', icon('person'), h('span.clip', tenant));
  return h('button.caller', { type: 'button', title: `Signed in as ${name}`, onclick: showCaller }, icon('person'), h('span.clip', name));
}

/**
 * Returns the bar, and `update({sections, current, branded})`, which without an argument keeps those as they are.
 * The product that embeds a portal has its own name, theme and way to sign out, so a frame shows none of these.
 */
export function topBar(main, signOut) {
  applyTheme();
  const element = h('header.topbar', { hidden: true });
  let shown;

  function update(view = shown) {
    shown = view;
    const { sections, current, branded } = view;
    const signedIn = caller() && savedToken();
    const embedded = framed && !branded;
    const link = ({ section, title, symbol, below = [] }) => h('a',
      { href: `#/${section}`, 'aria-current': [section, ...below].includes(current) ? 'page' : null }, icon(symbol), title);
    element.hidden = !branded && !caller();
    document.documentElement.classList.toggle('portal', !branded);
    document.documentElement.classList.toggle('embedded', embedded);
    patch(element,
      h('button.skip', { type: 'button', onclick: () => main.focus() }, 'Skip to the content'),
      !embedded && h('a.brand', { href: '#/' }, branded ? [h('img', { src: 'console/logo.svg', alt: '', width: 26, height: 26 }), 'eventbus'] : 'Webhooks'),
      h('nav', { 'aria-label': 'Sections' }, sections.map(link)),
      h('div.tools',
        sections.length > 0 && !may('admin') && h('span.badge.neutral', { title: 'You can look, but not make changes.' }, 'Read only'),
        signedIn && signedInAs(caller()),
        branded && [h('a', { href: 'openapi.yaml' }, 'API'), iconButton('keyboard', 'Keyboard shortcuts', () => showShortcuts(sections))],
        !embedded && [iconButton('theme', 'Switch between light and dark', toggleTheme), signedIn && iconButton('exit', 'Sign out', signOut)]));
  }
  return { element, update };
}
