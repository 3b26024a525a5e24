// A JSON editor: a real text area, whose invisible text lies exactly over a coloured copy.

import { h, patch, uniqueID } from '../lib/dom.js';
import { JSONError, parse } from '../lib/json.js';
import { lineAndColumn, nodeAt, problemExtent } from '../lib/locate.js';
import { MAX_COLOURED, colour } from './code.js';
import { problemList, toned } from './fields.js';

/**
 * Returns a field (see fields.js) for JSON text. Its `annotate` also takes `marks(text, tree)`, which returns the
 * {start, end, tone} ranges to highlight. `check()` shows a syntax error and returns whether there is none.
 */
export function editor({ label, pointer, placeholder, onInput }) {
  const input = h('textarea', {
    id: uniqueID(), name: pointer.slice(1) || 'other', 'aria-label': label, placeholder,
    spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off', onkeydown: keepIndent,
  });
  const copy = h('div.editor-copy', { 'aria-hidden': true });
  const sheet = h('div.editor-sheet', copy, input);
  const problems = problemList(input);
  let painted;

  function paint(marks = []) {
    // Typing in one editor annotates its neighbours too, and a large event is slow to colour.
    const picture = JSON.stringify(marks) + input.value;
    if (picture === painted) return;
    painted = picture;
    const plain = input.value.length > MAX_COLOURED;
    sheet.classList.toggle('plain', plain);
    patch(copy, !plain && colour(input.value, marks).map((line) => h('div.line', line)));
  }

  function annotate(notes = {}) {
    const text = input.value;
    const { tree, mistake } = read(text);
    let found = mistake ? [{ tone: 'bad', detail: mistake.message, start: mistake.start, end: mistake.end }] : toned(notes);
    if (tree) found = found.map((problem) => ({ ...problem, ...problemExtent(text, nodeAt(tree, problem.pointer), problem.column) }));
    const placed = found.filter(({ start }) => start !== undefined);
    problems.show(found.map((problem) => ({ ...problem, where: placed.includes(problem) && lineAndColumn(text, problem.start) })));
    paint([...((tree && notes.marks?.(text, tree)) || []), ...placed.map(({ start, end, tone }) => ({ start, end, tone: `wavy.${tone}` }))]);
  }

  input.addEventListener('input', () => {
    paint();
    onInput?.();
  });
  return {
    element: h('div.editor', h('div.editor-scroll', sheet), problems.element),
    input,
    pointer,
    annotate,
    text: () => input.value.trim(),
    set(text) {
      input.value = text;
      annotate();
    },
    check() {
      const { mistake } = read(input.value);
      if (mistake) annotate();
      return !mistake;
    },
  };
}

function read(text) {
  try {
    return text.trim() ? { tree: parse(text) } : {};
  } catch (error) {
    if (error instanceof JSONError) return { mistake: error };
    throw error;
  }
}

// Tab is left alone, so that it always moves the focus on.
function keepIndent(event) {
  if (event.key !== 'Enter' || event.ctrlKey || event.metaKey || event.isComposing) return;
  const line = event.target.value.slice(0, event.target.selectionStart).split('\n').at(-1);
  const indent = line.match(/^[ \t]*/)[0] + (/[[{]\s*$/.test(line) ? '  ' : '');
  // Unlike setRangeText, this can be undone.
  if (document.execCommand('insertText', false, `\n${indent}`)) event.preventDefault();
}
