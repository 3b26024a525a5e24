// Filters as people type them on one line: SQL as it stands, or JSON for any dialect.

const JSON_FILTER = /^(\[\s*)?\{/;
// The ways in which a condition begins: with a function, with EXISTS, or with a path and an operator.
const SQL_FILTER = /^(not\s+|\(\s*)*([a-z_]+\(|exists\s+\S|[a-z_][\w.[\]*'"-]*(\s*(!=|[=<>])|\s+[-+*/%]\s.*[=<>]|\s+(not\s+)?(like\s*['"]|in\s*\(|between\s+[-\d']|is\s+(not\s+)?null\b)))/i;

/** Guesses whether a search is meant as a filter, or as text to look for. */
export const looksLikeFilter = (text) => JSON_FILTER.test(text) || SQL_FILTER.test(text);

export const isSQL = (text) => !/^[[{]/.test(text);

/** Returns the JSON text that the bus takes for what was typed, or "" for nothing. */
export const filterJSON = (text) => (text && isSQL(text) ? JSON.stringify({ sql: text }) : text);
