// JSON as text. JSON.parse rounds big integers, turns 1.10 into 1.1 and reorders keys such as "2", so what users wrote
// never goes through it: it is cut out of answers, laid out and put into requests as slices of its source.

// The bus takes 256 levels, and its answers wrap them in a few more.
const MAX_DEPTH = 300;
// How wide an object or array may be to stay on one line.
const INLINE_WIDTH = 52;

const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[{}[\]:,]|[^ \t\r\n"{}[\]:,]+/g;

/** A mistake in JSON text, which lies from start to end. */
export class JSONError extends Error {
  constructor(message, { start, end }) {
    super(message);
    Object.assign(this, { start, end });
  }
}

/** Yields {text, start, end} for each token, whether or not the text is valid. */
export function* tokens(text) {
  for (const { 0: token, index } of text.matchAll(TOKEN)) yield { text: token, start: index, end: index + token.length };
}

/**
 * Returns the tree of {start, end} nodes of valid JSON, or throws a JSONError. An object or array also has `children`
 * and its `brackets`; an object's member has its decoded `key` and that key's token, `keyToken`.
 */
export function parse(text) {
  const stream = tokens(text);
  const end = { text: '', start: text.trimEnd().length, end: text.length };
  let token;
  const advance = () => { token = stream.next().value ?? end; };
  const fail = (expected) => {
    const found = token === end ? 'the end of the text' : token.text.slice(0, 24);
    throw new JSONError(`Expected ${expected}, but found ${found}`, token);
  };
  const scalar = (expected) => {
    try {
      return JSON.parse(token.text);
    } catch {
      if (!token.text.startsWith('"')) fail(expected);
      throw new JSONError('This string is not closed, or has a bad escape or a control character', token);
    }
  };
  const member = (depth) => {
    const keyToken = token;
    if (!token.text.startsWith('"')) fail('a key in double quotes');
    const key = scalar();
    advance();
    if (token.text !== ':') fail('a colon');
    advance();
    return Object.assign(value(depth), { key, keyToken });
  };
  const value = (depth) => {
    const node = { start: token.start };
    if (token.text === '{' || token.text === '[') {
      if (depth === MAX_DEPTH) throw new JSONError(`This is nested more than ${MAX_DEPTH} levels deep`, token);
      const [brackets, read] = token.text === '{' ? ['{}', member] : ['[]', value];
      Object.assign(node, { brackets, children: [] });
      advance();
      while (token.text !== brackets[1]) {
        if (node.children.length > 0) {
          if (token.text !== ',') fail(`a comma or ${brackets[1]}`);
          advance();
        }
        node.children.push(read(depth + 1));
      }
    } else {
      scalar('a JSON value');
    }
    node.end = token.end;
    advance();
    return node;
  };
  advance();
  const root = value(0);
  if (token !== end) fail('nothing more');
  return root;
}

/** Like JSON.parse, except that the members whose names are in the set `verbatim` stay JSON text. */
export function decode(text, verbatim) {
  const build = (node) => {
    if (verbatim.has(node.key)) return text.slice(node.start, node.end);
    if (node.brackets === '[]') return node.children.map(build);
    if (node.brackets === '{}') return Object.fromEntries(node.children.map((child) => [child.key, build(child)]));
    return JSON.parse(text.slice(node.start, node.end));
  };
  return build(parse(text));
}

/** Lays JSON out for reading. Only the space between tokens changes. */
export function format(text) {
  const key = (node) => (node.keyToken ? `${node.keyToken.text}: ` : '');
  const inline = (node) => (node.children
    ? node.brackets[0] + node.children.map((child) => key(child) + inline(child)).join(', ') + node.brackets[1]
    : text.slice(node.start, node.end));
  const block = (node, indent) => {
    if (!node.children?.length) return inline(node);
    if (indent && node.end - node.start < 4 * INLINE_WIDTH) {
      const line = inline(node);
      if (indent.length + key(node).length + line.length <= INLINE_WIDTH) return line;
    }
    const lines = node.children.map((child) => `${indent}  ${key(child)}${block(child, `${indent}  `)}`);
    return `${node.brackets[0]}\n${lines.join(',\n')}\n${indent}${node.brackets[1]}`;
  };
  return block(parse(text), '');
}

/** Removes the space between the tokens of valid JSON. */
export const compact = (text) => Array.from(tokens(text), (token) => token.text).join('');

/** Returns an object's members as [key, JSON text] pairs, or an array's elements as such pairs without keys. */
export function entries(text) {
  return (parse(text).children ?? []).map((child) => [child.key, text.slice(child.start, child.end)]);
}

/** Writes an object from [key, JSON text] pairs, leaving out those without a text. */
export function object(pairs) {
  return `{${pairs.filter(([, text]) => text).map(([key, text]) => `${JSON.stringify(key)}:${text}`).join(',')}}`;
}

export const isObject = (text) => text.trimStart().startsWith('{');

/** Returns the JSON text at a path of keys, or "" if there is none. */
export function get(text, ...path) {
  return path.reduce((parent, key) => (parent && entries(parent).find(([name]) => name === key)?.[1]) || '', text);
}

/** Returns the object with the JSON text `value` at a path of keys. "" removes it, and any parent that is then empty. */
export function put(text, [key, ...below], value) {
  const pairs = text ? entries(text) : [];
  const pair = pairs.find(([name]) => name === key) ?? pairs[pairs.push([key, '']) - 1];
  if (below.length === 0) pair[1] = value;
  else if (!pair[1] || isObject(pair[1])) pair[1] = put(pair[1], below, value).replace(/^\{\}$/, '');
  return object(pairs);
}
