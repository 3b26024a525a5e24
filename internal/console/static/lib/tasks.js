// Background work that ends with its page, and whose newest run is the only one that counts.

// Long enough to span the gap between two keys, short enough to feel immediate.
const TYPING_PAUSE_MS = 150;

/** Returns a function that aborts the signal it last returned and returns a new one. All abort with `parent`. */
export function latest(parent) {
  let controller = new AbortController();
  parent?.addEventListener('abort', () => controller.abort());
  return () => {
    controller.abort();
    if (!parent?.aborted) controller = new AbortController();
    return controller.signal;
  };
}

/** Resolves after a time, or rejects as soon as the signal aborts. */
export function sleep(ms, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(() => {
      signal.removeEventListener('abort', abort);
      resolve();
    }, ms);
    signal.addEventListener('abort', abort, { once: true });
  });
}

/**
 * Runs `task(signal)` now, and again `interval` ms after each run, until it returns false. It rests while the tab is
 * hidden and ends with `signal`. `report` gets each run's error, or null. The result starts over, dropping the run in
 * progress: `refresh()` at once, and `soon()` after a pause in typing.
 */
export function poll({ signal, interval, report }, task) {
  const next = latest(signal);
  const start = async (delay) => {
    const run = next();
    for (let wait = delay; !document.hidden; wait = interval) {
      try {
        await sleep(wait, run);
        const again = await task(run);
        report(null);
        if (again === false) return;
      } catch (error) {
        if (run.aborted) return;
        report(error);
      }
    }
  };
  document.addEventListener('visibilitychange', () => start(0), { signal });
  start(0);
  return { refresh: () => { start(0); }, soon: () => { start(TYPING_PAUSE_MS); } };
}
