// Who is signed in, and what the console offers them.
//
// A tab may hold several sign-ins, each in a slot: OWN for a token that was typed in, and one for each tenant or token that a
// link has brought. An entry of the history names its slot, so a reload or the Back button never shows one's page to another.

import { tabStorage } from './storage.js';

export const SYSTEM_BUS = '.system';
export const OWN = 'own';
/** The slot of a link's token until the bus has said whose that is. */
export const NEW_LINK = 'link';

const KEPT = ['token', 'playground'];

let session = { slot: OWN, token: null, caller: null, buses: [] };
let lastSlot = null;
const forgetters = [];

// A proxy may serve several buses under one origin, and none may be sent another's token.
const keyOf = (name, slot) => `eventbus.${name}:${location.pathname}${slot === OWN ? '' : `#${slot}`}`;

/** Returns the key in the tab's storage for something in KEPT, which goes when its owner signs out. */
export const sessionKey = (name) => keyOf(name, session.slot);

export const tokenIn = (slot) => tabStorage.get(keyOf('token', slot));
export const keepToken = (slot, token) => tabStorage.set(keyOf('token', slot), token);
export const emptySlot = (slot) => KEPT.forEach((name) => tabStorage.remove(keyOf(name, slot)));
export const linkSlot = ({ tenant, name }) => (tenant ? `tenant:${tenant}` : `token:${name}`);

/** Returns the slot that the present entry of the history names, if it does. */
export const slotInHistory = () => history.state?.slot;
export const markHistory = (slot) => history.replaceState({ slot }, '');

/** Registers what drops a page's memory of one caller when another signs in. */
export const forgetWithCaller = (forget) => forgetters.push(forget);

/** Makes {slot, token, caller, buses} the session. `caller` is the answer to /whoami, or null if the token was refused. */
export function beginSession(next) {
  session = next;
  if (!next.caller) return;
  // A link that has expired and is renewed is still the same tenant's, who may not have copied a new secret yet.
  if (next.slot !== lastSlot || next.slot === OWN) for (const forget of forgetters) forget();
  lastSlot = next.slot;
}

export const savedToken = () => session.token;
export const caller = () => session.caller;

/** Returns the buses that a token with `buses` or a tenant saw when it signed in, without the system bus. */
export const ownBuses = () => session.buses;

export const may = (scope) => session.caller.scopes.includes(scope);

/** Says whether the token may change sources and types, which affect a whole bus. */
export const mayManageBuses = () => may('admin') && !caller().tenant && !caller().subscriptions;

/** Says whether the token may do what concerns the whole installation. */
export const mayManageAll = () => mayManageBuses() && !caller().buses;

export function seesBus(name) {
  const { buses, subscriptions } = caller();
  return buses ? buses.includes(name) : name !== SYSTEM_BUS || !subscriptions;
}

/** Returns the bus to show unless another is chosen, or undefined if none of the token's buses exists. */
export const homeBus = () => (seesBus('default') ? 'default' : ownBuses()[0] ?? (seesBus(SYSTEM_BUS) ? SYSTEM_BUS : undefined));
