// Keeps small texts in the browser's storage, or in memory where that is blocked or must not be shared.

// Frames share their storage with each other and with pages that the tab showed before. One customer's portal would
// otherwise find another's token there, or the operator's.
export const framed = window.top !== window;

function browserStorage(name) {
  try {
    return framed ? null : window[name];
  } catch {
    return null; // The browser's settings block it.
  }
}

function store(name) {
  const [storage, memory] = [browserStorage(name), new Map()];
  function remove(key) {
    memory.delete(key);
    storage?.removeItem(key);
  }
  function set(key, text) {
    remove(key);
    memory.set(key, text);
    try {
      storage?.setItem(key, text);
    } catch {
      // It is past the browser's quota, and so lasts only until the page is reloaded.
    }
  }
  const get = (key) => (memory.has(key) ? memory.get(key) : storage?.getItem(key) ?? null);
  return { get, set, remove };
}

/** Lasts until the tab is closed. */
export const tabStorage = store('sessionStorage');
export const lastingStorage = store('localStorage');
