// The bar above every page: navigation, theme and signing out.

import { may, savedToken } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { iconButton } from './controls.js';
import { icon } from './icons.js';
import { SECTIONS, showShortcuts } from './shortcuts.js';

const THEME_KEY = 'eventbus.theme';

// Going back to the system's own scheme forgets the choice, so that the console follows the system again.
function toggleTheme() {
  const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  if (localStorage.getItem(THEME_KEY) === other) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, other);
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? 'system';
}

// Reloading also drops whatever the token was used to read.
function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** Returns the bar, and `update(section)`, which marks the current section; null means signed out. */
export function topBar(main) {
  applyTheme();
  const nav = h('nav', { 'aria-label': 'Sections' });
  const signOutButton = iconButton('exit', 'Sign out', signOut);
  const readOnly = h('span.badge.neutral', { title: 'This token cannot make changes. Sign out to change tokens.' }, 'Read only');
  const element = h('header.topbar',
    h('button.skip', { type: 'button', onclick: () => main.focus() }, 'Skip to the content'),
    h('a.brand', { href: '#/' }, h('img', { src: 'console/logo.svg', alt: '', width: 26, height: 26 }), 'eventbus'),
    nav,
    h('div.tools',
      readOnly,
      h('a', { href: 'openapi.yaml' }, 'API'),
      iconButton('keyboard', 'Keyboard shortcuts', showShortcuts),
      iconButton('theme', 'Switch between light and dark', toggleTheme),
      signOutButton));

  function update(current) {
    signOutButton.hidden = current === null || !savedToken();
    readOnly.hidden = current === null || may('admin');
    patch(nav, current !== null && SECTIONS.map(({ section, title, symbol }) => h('a',
      { href: `#/${section}`, 'aria-current': section === current ? 'page' : null }, icon(symbol), title)));
  }
  return { element, update };
}
