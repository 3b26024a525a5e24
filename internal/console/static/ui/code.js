// Shows JSON, shell commands and other text to copy.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { format, tokens } from '../lib/json.js';
import { savedToken } from '../lib/session.js';
import { iconButton } from './controls.js';
import { toast, toastWarning } from './toast.js';

// Colouring makes an element per token. Past this many characters it would make typing and scrolling slow.
export const MAX_COLOURED = 40_000;
// Past this many characters, laying out even plain text stalls the page. Copying still takes all of it.
const MAX_SHOWN = 200_000;

/** Returns the text in coloured pieces, as an array per line. Each mark {start, end, tone} adds its tone as a class. */
export function colour(text, marks = []) {
  const classes = new Array(text.length).fill('');
  let previous;
  for (const token of tokens(text)) {
    const kind = token.text[0] === '"' ? '.string' : '{}[]:,'.includes(token.text) ? '.punctuation' : '.literal';
    classes.fill(kind, token.start, token.end);
    if (token.text === ':' && previous?.text[0] === '"') classes.fill('.key', previous.start, previous.end);
    previous = token;
  }
  const tones = new Array(text.length).fill('');
  for (const { start, end, tone } of marks) tones.fill(`.mark.${tone}`, start, end);

  let offset = 0;
  return text.split('\n').map((line) => {
    const pieces = [];
    const indent = offset + line.search(/\S|$/);
    const style = (at) => (at < indent ? '' : classes[at] + tones[at]);
    for (let from = offset, to = from + 1; from < offset + line.length; to++) {
      if (to < offset + line.length && style(to) === style(from)) continue;
      pieces.push(h(`span${style(from)}`, text.slice(from, to)));
      from = to;
    }
    offset += line.length + 1;
    return pieces;
  });
}

// This older way also works on plain HTTP, which has no clipboard API, and in a frame that is not allowed that API.
function copyByCommand(text) {
  const fill = (copying) => {
    copying.clipboardData.setData('text/plain', text);
    copying.preventDefault();
  };
  document.addEventListener('copy', fill);
  const copied = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  return copied;
}

function copyable(block, text, label) {
  async function copy() {
    const written = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    if (written || copyByCommand(text)) {
      toast('Copied.');
    } else {
      // A refresh may have kept an earlier element in place of `block`, so the text is found from the button.
      getSelection().selectAllChildren(document.activeElement.closest('.code')?.firstChild ?? block);
      toastWarning('The browser does not let this page copy. The text is selected, so copy it from there.');
    }
  }
  return h('div.code', block, iconButton('copy', label, copy));
}

/** Returns JSON text, laid out and coloured, with a button that copies it. */
export function jsonView(json) {
  const text = format(json);
  const content = text.length > MAX_COLOURED ? text.slice(0, MAX_SHOWN) : colour(text).map((line) => [line, '\n']);
  const rest = text.length > MAX_SHOWN && h('span.punctuation', `\n… and ${count(text.length - MAX_SHOWN)} more characters. Copy it to get all.`);
  return copyable(h('pre', { tabindex: 0 }, content, rest), text, 'Copy the JSON');
}

/** Returns text with a button that copies it. `label` names that button. */
export const textToCopy = (text, label) => copyable(h('pre.command', text), text, label);

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

const command = (text) => textToCopy(text, 'Copy the command');

/** Returns a command of the command line for this bus. It reads the token from its variable. */
export function cliCommand(name, argument) {
  const url = `--url ${quote(new URL('.', document.baseURI).href.slice(0, -1))}`;
  // An argument that begins with a hyphen would be taken for a flag.
  return command(argument.startsWith('-') ? `eventbus ${name} ${url} -- ${quote(argument)}` : `eventbus ${name} ${quote(argument)} ${url}`);
}

/** Returns a curl command that POSTs an example to a path of this bus. It names the token's variable, never the token. */
export function curlCommand(url, example) {
  const text = [
    `curl ${quote(new URL(url, document.baseURI).href)}`,
    savedToken() && '-H "Authorization: Bearer $EVENTBUS_TOKEN"',
    `-d ${quote(JSON.stringify(example))}`,
  ].filter(Boolean).join(' \\\n  ');
  return command(text);
}
