// Shows why a filter took an event or turned it away.

import { h } from '../lib/dom.js';
import { extent, below, nodeAt, offsets } from '../lib/locate.js';
import { icon } from './icons.js';

// A filter may have 10,000 terms, and nobody reads that many.
const MAX_CHILDREN = 50;

const RESULTS = new Map([
  ['true', { tone: 'good', symbol: 'check', word: 'true' }],
  ['false', { tone: 'bad', symbol: 'cross', word: 'false' }],
  ['null', { tone: 'warn', symbol: 'dash', word: 'unknown' }],
  ['error', { tone: 'warn', symbol: 'alert', word: 'an error' }],
  ['skipped', { tone: 'neutral', symbol: 'dash', word: 'not evaluated' }],
]);

const resultOf = (node) => RESULTS.get(node.result) ?? RESULTS.get('skipped');

// An expression's one child is its outermost term, which says all that it would.
const isExpression = (node) => ['sql', 'cesql', 'sql92', 'cel'].includes(node.kind) && node.children?.length === 1;

/** Returns the tree of an explanation's clauses. The root is left to the caller, whose verdict it is. */
export const explanationTree = (root) => h('div.explanation', clauses(root.children ?? []));

function clauses(nodes) {
  const more = nodes.length - MAX_CHILDREN;
  return nodes.length > 0 && h('ul', nodes.slice(0, MAX_CHILDREN).map(clause), more > 0 && h('li.muted', `and ${more} more`));
}

function clause(node) {
  if (isExpression(node)) return clause(node.children[0]);
  const { tone, symbol, word } = resultOf(node);
  const leaf = !node.children?.length;
  return h('li',
    h(`div.clause.${tone}`,
      h('span.result', { role: 'img', 'aria-label': word, title: word }, icon(symbol)),
      h('div', h('code', (leaf && node.clause) || node.kind), (leaf || node.error) && h('p', node.summary))),
    clauses(node.children ?? []));
}

/** Returns the ranges of a filter's text to highlight, each in the tone of its clause's result. */
export function clauseMarks(root, text, tree) {
  const marks = [];
  const searched = new Map();
  const visit = (node, inherited) => {
    const pointer = below('/filters', node.pointer) ?? inherited;
    const place = nodeAt(tree, pointer);
    const { tone } = resultOf(node);
    if (node.children?.length) {
      // A group is marked by its name. Those within a pattern have none in the text, and leave the marks to their fields.
      if (pointer !== inherited && place.children?.[0]?.key === node.kind && !isExpression(node)) marks.push({ ...place.children[0].keyToken, tone });
      node.children.forEach((child) => visit(child, pointer));
    } else if (node !== root) {
      marks.push({ ...(partOf(node, place, text, searched) ?? extent(place)), tone });
    }
  };
  visit(root, '');
  return marks;
}

// One filter object can hold several clauses: the paths of an exact, prefix or suffix, or the terms of an expression.
// Terms come in the order of their text, so `searched` holds where in each expression the last one ended.
function partOf(node, place, text, searched) {
  const operand = place.children?.length === 1 ? place.children[0] : place;
  const member = operand.children?.find(({ key }) => key === node.path);
  if (member) return extent(member);
  if (text[operand.start] !== '"' || !node.clause) return null;
  const from = JSON.parse(text.slice(operand.start, operand.end)).indexOf(node.clause, searched.get(operand));
  if (from < 0) return null;
  searched.set(operand, from + node.clause.length);
  const places = offsets(text, operand);
  return { start: places[from], end: places[from + node.clause.length] };
}
