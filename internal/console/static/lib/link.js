// Takes the token out of a link such as /#token=SECRET. The page loads this file first and by itself, so that the secret
// leaves the address bar and the history without waiting for the other modules.

const PREFIX = '#token=';

/** Returns the token in the address, or null if it has none. `replacement` takes the place of that entry in the history. */
export function takeLinkedToken(replacement) {
  if (!location.hash.startsWith(PREFIX)) return null;
  const text = location.hash.slice(PREFIX.length);
  history.replaceState(null, '', replacement);
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A token from a flag may have a "%" of its own.
  }
}

/** The token that the page was opened with, or null. */
export const openingToken = takeLinkedToken('#/');
