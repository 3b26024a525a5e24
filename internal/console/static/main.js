// Signs in, and shows the page that the address names: the portal's to a tenant's token, and the console's to any other.

import { onUnauthorized } from './lib/api.js';
import { h } from './lib/dom.js';
import { openingToken, takeLinkedToken } from './lib/link.js';
import { enterRoute, shownAddress } from './lib/routes.js';
import {
  beginSession, caller, emptySlot, keepToken, linkSlot, markHistory, may, NEW_LINK, OWN, ownBuses, slotInHistory, tokenIn,
} from './lib/session.js';
import { framed } from './lib/storage.js';
import { latest, sleep } from './lib/tasks.js';
import { identify } from './lib/whoami.js';
import { cannotReadPage, endedLinkPage, unreachablePage } from './pages/barred.js';
import { consolePage, SECTIONS } from './pages/sections.js';
import { signInPage } from './pages/signin.js';
import { isPortalSection, PORTAL_SECTIONS, portalPage } from './portal/sections.js';
import { listenForShortcuts } from './ui/shortcuts.js';
import { toasts } from './ui/toast.js';
import { topBar } from './ui/topbar.js';

const RETRY_MS = 3000;

const main = h('main', { tabindex: -1 });
const bar = topBar(main, signOut);
const [nextPage, nextSignIn] = [latest(), latest()];
// The slot (see session.js) that is signed in, or on its way there.
let slot;
let signingIn = false;
// The slot that the address was last meant for, which outlasts its token's expiry.
let addressedTo;

const sections = () => (!caller() || !may('read') ? [] : caller().tenant ? PORTAL_SECTIONS : SECTIONS.filter(({ offered }) => offered?.() ?? true));

// A page takes the route and a signal that aborts when the page is left, and returns its element.
function show(page) {
  const route = enterRoute();
  // A customer is not told the name of the software behind the product.
  const branded = caller() ? !caller().tenant : slot === OWN;
  main.replaceChildren(page(route, nextPage()));
  bar.update({ sections: sections(), current: route.section, branded });
  document.title = `${main.querySelector('h1').textContent} · ${branded ? 'eventbus' : 'Webhooks'}`;
}

function showRoute() {
  if (!caller()) showSignedOut();
  else if (!may('read')) show(cannotReadPage);
  else show(caller().tenant ? portalPage : consolePage);
}

function showSignedOut() {
  if (slot !== OWN) {
    show(({ section }) => endedLinkPage(!framed && (tokenIn(OWN) || !isPortalSection(section)) && useOwnToken));
    return;
  }
  show((route, signal) => signInPage((token, identity) => {
    keepToken(OWN, token);
    if (signingIn) return; // A link has come meanwhile.
    beginSession({ slot, token, ...identity });
    navigate();
  }, signal));
  main.querySelector('[name=token]').focus();
}

function navigate() {
  showRoute();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

// The pages depend on no more than this, so a token that has the same goes on with the page as it is.
const rights = () => caller() && JSON.stringify([caller().tenant ?? caller().name, caller().scopes, caller().subscriptions, ownBuses()]);

function endSession(token) {
  beginSession({ slot, token, caller: null, buses: [] });
}

/** Returns what `identify` does once the bus answers, or null if the token is no good. */
async function identifyWithRetries(token, signal) {
  if (token === null && slot !== OWN) return null;
  for (;;) {
    try {
      return await identify(token, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (error.status === 400 || error.status === 401) return null;
      endSession(null);
      show(() => unreachablePage(error));
      await sleep(RETRY_MS, signal);
    }
  }
}

async function signIn(wanted) {
  const [signal, token] = [nextSignIn(), tokenIn(wanted)];
  [slot, signingIn] = [wanted, true];
  markHistory(slot);
  let identity;
  try {
    identity = await identifyWithRetries(token, signal);
  } catch (error) {
    if (signal.aborted) return; // A newer sign-in has taken over.
    throw error;
  }
  signingIn = false;
  const formerRights = rights();
  if (identity && slot === NEW_LINK) {
    emptySlot(NEW_LINK);
    slot = linkSlot(identity.caller);
    keepToken(slot, token);
    markHistory(slot);
  }
  if (identity) beginSession({ slot, token, ...identity });
  else endSession(token);

  // A link keeps the page that it finds, unless that page is about another's things.
  if (identity && wanted === NEW_LINK && addressedTo !== slot) history.replaceState(history.state, '', '#/');
  if (identity) addressedTo = slot;
  if (identity && rights() === formerRights && location.hash === shownAddress()) bar.update();
  else showRoute();
}

function followLink(token) {
  keepToken(NEW_LINK, token);
  signIn(NEW_LINK);
}

function useOwnToken() {
  history.replaceState(null, '', '#/');
  signIn(OWN);
}

// Reloading also drops whatever the token was used to read.
function signOut() {
  emptySlot(slot);
  if (slot !== OWN && (tokenIn(OWN) || !caller().tenant)) history.replaceState({ slot: OWN }, '', '#/');
  location.reload();
}

onUnauthorized((token) => {
  if (signingIn) return; // A new token is about to take this one's place.
  endSession(token);
  showSignedOut();
});

// Two entries of the history may have the same address and differ in their slots, and then there is no hashchange.
addEventListener('popstate', () => {
  const token = takeLinkedToken(shownAddress() || '#/');
  if (token !== null) followLink(token);
  else if (!slotInHistory()) markHistory(slot);
  else if (slotInHistory() !== slot) signIn(slotInHistory());
});

addEventListener('hashchange', ({ newURL }) => {
  // A link's token has left the address by now, and the page that it found is still the one to show.
  if (!signingIn && newURL === location.href) navigate();
});

listenForShortcuts(sections);
document.body.append(bar.element, main, toasts);

// A link may also have come while the modules were loading.
const linked = takeLinkedToken('#/') ?? openingToken;
if (linked !== null) followLink(linked);
// A page of the portal that is opened in a new tab has no token, and a customer could do nothing with the sign-in form.
else signIn(slotInHistory() ?? (isPortalSection(enterRoute().section) && !tokenIn(OWN) ? NEW_LINK : OWN));
