// The fields of a subscription. What the user does not touch is written back exactly as it was read.

import { h } from '../../lib/dom.js';
import { compact, entries, format, get, isObject, JSONError, object, parse, put } from '../../lib/json.js';
import { editor } from '../../ui/editor.js';
import { annotateFields, textField } from '../../ui/fields.js';

// How a field's text comes from JSON and goes back. Empty text leaves the member out, which means its default.
const STRING = { show: JSON.parse, write: JSON.stringify };
// What is not a number goes as a string, so that the bus says what is wrong with it.
const NUMBER = { show: String, write: (text) => (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) ? text : JSON.stringify(text)) };
const LINES = {
  show: (json) => JSON.parse(json).join('\n'),
  write: (text) => JSON.stringify(text.split('\n').map((line) => line.trim()).filter(Boolean)),
};

// Set by the bus, or fixed when the subscription was created.
const NOT_EDITED = new Set(['id', 'version', 'warnings', 'name', 'bus', 'start', 'protocol']);

// These decide which events the sink gets, and in what shape.
const AFFECT_EVENTS = new Set(['/source', '/types', '/filters', '/transformer']);

const keysOf = ({ pointer }) => pointer.split('/').slice(1);

// `absent` is what to show for a default that the bus leaves out.
function text(label, pointer, { codec = STRING, absent = '', ...options } = {}) {
  const field = textField({ label, pointer, ...options });
  return {
    ...field,
    load(json) {
      const value = json ? codec.show(json) : absent;
      if (options.choices && ![...field.input.options].some((option) => option.value === value)) field.input.append(h('option', value));
      field.input.value = value;
    },
    json: () => field.input.value.trim() && codec.write(field.input.value.trim()),
  };
}

function json(label, pointer, placeholder) {
  const field = editor({ label, pointer, placeholder });
  return {
    ...field,
    element: h('div.field', h('label', { for: field.input.id }, label), field.element),
    load: (source) => field.set(source && format(source)),
    json: field.text,
  };
}

const wide = (field) => {
  field.element.classList.add('wide');
  return field;
};

/** Returns the form's element and fields, `load(subscription)` for JSON text, and `build()`, which returns it edited. */
export function subscriptionForm() {
  const other = wide(json('Other settings', '', '{}'));
  const groups = [
    ['Sink', 'Where matching events are sent.', [
      wide(text('URL', '/sink')),
      text('Method', '/protocolsettings/method'),
      text('Mode', '/protocolsettings/mode', { choices: ['structured', 'binary', 'batch'] }),
      text('Header encoding', '/protocolsettings/headerencoding', {
        choices: ['percent', 'none'], absent: 'percent', hint: 'For binary mode. Choose none if the sink shows %20 for a space.',
      }),
      text('Timeout', '/delivery/timeout'),
    ]],
    ['Selection', 'An event must pass all of these. A change applies to the events accepted after it.', [
      wide(text('Source', '/source', { placeholder: 'Any source' })),
      wide(text('Types', '/types', { codec: LINES, rows: 2, placeholder: 'Any type, or one on each line' })),
      wide(json('Filters', '/filters', 'None: every event matches.')),
    ]],
    ['Shape', 'Changes each event on its way to this sink.', [
      wide(json('Transformer', '/transformer', 'None: events are sent as they are.')),
    ]],
    ['Pace', 'Applies to retries, redrives and replays too.', [
      text('Concurrency', '/delivery/concurrency', { codec: NUMBER, hint: 'Requests at once.' }),
      text('Rate limit', '/delivery/ratelimit', { codec: NUMBER, hint: 'Requests a second; 0 is none.' }),
      text('Order by', '/delivery/orderby', { placeholder: 'No order', hint: 'A path such as subject, or *.' }),
    ]],
    ['Retries', 'An event that runs out of either attempts or time becomes a dead letter.', [
      text('Attempts', '/delivery/retry/attempts', { codec: NUMBER, hint: '0 is no limit.' }),
      text('First wait', '/delivery/retry/backoff'),
      text('Longest wait', '/delivery/retry/maxbackoff'),
      text('Give up after', '/delivery/retry/maxage'),
    ]],
    ['Everything else', 'Headers, credentials, signing secrets, batches and config. Leave ******** to keep a secret.', [other]],
  ];
  const fields = groups.flatMap(([, , members]) => members); // `other` is last, so it takes the problems that are left
  const named = fields.filter((field) => field !== other);
  let loaded = new Map();

  const touched = (field) => field.input.value !== loaded.get(field).shown;

  function load(subscription) {
    let rest = object(entries(subscription).filter(([key]) => !NOT_EDITED.has(key)));
    loaded = new Map(fields.map((field) => {
      const source = get(rest, ...keysOf(field));
      if (field !== other) rest = put(rest, keysOf(field), '');
      field.load(source);
      return [field, { source, shown: field.input.value }];
    }));
  }

  /** Returns null, with the problems shown at their fields, if the text cannot be sent. */
  function build() {
    annotateFields(fields, {}); // leaves only the mistakes in syntax
    if (fields.some((field) => field.check?.() === false)) return null;
    const rest = other.json() || '{}';
    const doubled = isObject(rest) ? named.filter((field) => get(rest, ...keysOf(field))) : [];
    const errors = doubled.map(({ pointer }) => ({ pointer, detail: 'This has a field of its own above. Set it there.' }));
    if (!isObject(rest)) errors.push({ pointer: '', detail: 'This must be a JSON object.' });
    other.annotate({ errors });
    if (errors.length > 0) return null;
    return named.reduce((body, field) => put(body, keysOf(field), touched(field) ? field.json() : loaded.get(field).source), rest);
  }

  /** Returns the edits that affect events as [name, JSON text] pairs, with "null" for an emptied field, or null if one is not JSON. */
  function eventEdits() {
    const edited = named.filter((field) => AFFECT_EVENTS.has(field.pointer) && touched(field)).map((field) => [keysOf(field)[0], field.json() || 'null']);
    try {
      for (const [, source] of edited) parse(source);
    } catch (error) {
      if (error instanceof JSONError) return null;
      throw error;
    }
    return edited.map(([name, source]) => [name, compact(source)]);
  }

  const element = groups.map(([title, description, members]) => h('section.form-group',
    h('div', h('h2', title), h('p.hint', description)), h('div.form-fields', members.map((field) => field.element))));
  return { element, fields, load, build, eventEdits, touched: () => fields.filter(touched) };
}
