// Finds the places in a user's JSON text that the bus's pointers and columns name.

/** Returns the rest of an RFC 6901 pointer that lies at or below `base`, or null. */
export function below(base, pointer = '') {
  return `${pointer}/`.startsWith(`${base}/`) ? pointer.slice(base.length) : null;
}

/** Returns the node of a parsed tree that a pointer names, or its nearest ancestor that exists. */
export function nodeAt(root, pointer) {
  let node = root;
  for (const escaped of pointer.split('/').slice(1)) {
    const step = escaped.replaceAll('~1', '/').replaceAll('~0', '~');
    const child = node.brackets === '[]' ? node.children[Number(step)] : node.children?.find(({ key }) => key === step);
    // The bus takes one filter as a list of one, and may point into that list.
    if (!child && node === root && step === '0') continue;
    if (!child) break;
    node = child;
  }
  return node;
}

/** Returns the {start, end} of a node with its key. */
export const extent = (node) => ({ start: (node.keyToken ?? node).start, end: node.end });

/** Returns where in the text each UTF-16 unit of a string token's value begins, and last where the value ends. */
export function offsets(text, { start, end }) {
  const found = [];
  for (let at = start + 1; at < end - 1; at += text[at] !== '\\' ? 1 : text[at + 1] === 'u' ? 6 : 2) found.push(at);
  return [...found, end - 1];
}

/** Returns the {start, end} to underline for a problem at a node: the word at its 1-based column, if it has one. */
export function problemExtent(text, node, column) {
  const token = text[node.start] === '"' ? node : node.keyToken;
  if (!column || !token) return node.children ? node.keyToken ?? { start: node.start, end: node.start + 1 } : extent(node);
  const value = JSON.parse(text.slice(token.start, token.end));
  const from = [...value].slice(0, column - 1).join('').length;
  const [word] = value.slice(from).match(/^(\w+|.?)/su);
  const places = offsets(text, token);
  return { start: places[from], end: word ? places[from + word.length] : token.end };
}

/** Says where an offset lies, such as "Line 2, column 7". */
export function lineAndColumn(text, offset) {
  const lines = text.slice(0, offset).split('\n');
  return `Line ${lines.length}, column ${[...lines.at(-1)].length + 1}`;
}
