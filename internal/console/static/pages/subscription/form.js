// The fields of a subscription. A member that has no field in its protocol is kept under "Other settings".

import { h, patch } from '../../lib/dom.js';
import { compact, entries, get, isObject, JSONError, object, parse, put } from '../../lib/json.js';
import { fieldRows } from '../../ui/fields.js';
import { aboutMembers } from '../../ui/labels.js';
import { jsonMember, LINES, NUMBER, selectionMembers, textMember, wellFormed, wide, withMembers } from '../../ui/members.js';
import { notice } from '../../ui/notice.js';
import { protocolFields } from '../../ui/protocols.js';

// Set by the bus, or fixed when the subscription was created.
const NOT_EDITED = new Set(['id', 'version', 'warnings', 'signingkeys', 'name', 'bus', 'start']);

// These decide which events are delivered, and in what shape.
const AFFECT_EVENTS = new Set(['/source', '/types', '/filters', '/transformer']);

/**
 * Returns the form's element, `shown()` for the fields of the chosen protocol, `load(subscription, edits)` for JSON text,
 * and `build()`, which returns it edited. Edits map a field's place in the form to its draft, and so fit any such form.
 * `secretButton` goes with the signing secrets.
 */
export function subscriptionForm(secretButton) {
  const { protocol, signing, groups, applies, refresh } = protocolFields();
  signing.buttons.append(secretButton);
  const { filters, transformer } = selectionMembers();
  const other = jsonMember('Other settings', '', { placeholder: '{}' });
  const sections = [
    ['About', 'For people. The list of subscriptions selects by label.', aboutMembers()],
    ['Destination', 'Where matching events go.', [protocol, ...groups.destination, ...groups.attempt]],
    ['Selection', 'An event must pass all of these. A change applies to the events accepted after it.', [
      wide(textMember('Tenant', '/tenant', { readonly: true, placeholder: 'None: the events of all tenants', hint: 'It cannot change.' })),
      wide(textMember('Source', '/source', { placeholder: 'Any source' })),
      wide(textMember('Types', '/types', { codec: LINES, rows: 2, placeholder: 'Any type, or one on each line' })),
      filters,
    ]],
    ['Shape', 'Changes each event on its way out, for this subscription alone.', [transformer]],
    ['Pace', 'Applies to retries, redrives and replays too.', [
      ...groups.pace,
      textMember('Order by', '/delivery/orderby', { placeholder: 'No order', hint: 'A path such as subject, or *.' }),
    ]],
    ['Retries', 'An event that runs out of either attempts or time becomes a dead letter.', [
      textMember('Attempts', '/delivery/retry/attempts', { codec: NUMBER, hint: '0 is no limit.' }),
      textMember('First wait', '/delivery/retry/backoff'),
      textMember('Longest wait', '/delivery/retry/maxbackoff'),
      textMember('Give up after', '/delivery/retry/maxage'),
      ...groups.retries,
    ]],
    ['Requests', 'What goes with each event, and what the sink may answer. Leave ******** to keep a secret.', groups.request],
    ['Credentials', 'How the sink knows the bus. Leave ******** to keep a secret.', groups.credentials],
    ['Everything else', 'What has no field above, such as config.', [other]],
  ];
  const fields = sections.flatMap(([, , members]) => members); // `other` is last, so it takes the problems that are left
  const shown = () => fields.filter(applies);
  const named = () => shown().filter((field) => field !== other);

  let signingKeys = '';

  const removals = h('div.error-slot', { role: 'status' });
  protocol.element.append(removals);
  protocol.input.addEventListener('input', warnOfRemovals);

  function warnOfRemovals() {
    const labels = fields.filter((field) => !applies(field) && field.stored()).map(({ label }) => label);
    patch(removals, labels.length > 0 && notice('warn', h('b', 'Saving removes the settings of the former protocol: '), `${labels.join(', ')}.`));
  }

  function load(subscription, edits) {
    protocol.load(get(subscription, 'protocol')); // first, since it decides which fields apply
    signingKeys = get(subscription, 'signingkeys');
    let rest = object(entries(subscription).filter(([key]) => !NOT_EDITED.has(key)));
    for (const field of fields) field.load(field !== other && applies(field) ? get(rest, ...field.keys) : '', subscription);
    for (const { keys } of named()) rest = put(rest, keys, '');
    other.load(rest);
    for (const [place, draft] of edits) fields[place].restore(draft);
    for (const field of fields) field.annotate();
    refresh();
    warnOfRemovals();
  }

  /** Returns null, with the problems shown at their fields, if the text cannot be sent. */
  function build() {
    if (!wellFormed(shown())) return null;
    const rest = other.json() || '{}';
    const doubled = isObject(rest) ? named().filter(({ keys }) => get(rest, ...keys)) : [];
    const errors = doubled.map(({ pointer }) => ({ pointer, detail: 'This has a field of its own above. Set it there.' }));
    if (!isObject(rest)) errors.push({ pointer: '', detail: 'This must be a JSON object.' });
    other.annotate({ errors });
    if (errors.length > 0) return null;
    // With the keys as they were read, the bus forgives a secret that has expired since.
    return put(withMembers(rest, named()), ['signingkeys'], applies(signing) ? signingKeys : '');
  }

  /** Returns the edits that affect events as [name, JSON text] pairs, with "null" for an emptied field, or null if one is not JSON. */
  function eventEdits() {
    const edited = fields.filter((field) => AFFECT_EVENTS.has(field.pointer) && field.touched()).map((field) => [field.keys[0], field.json() || 'null']);
    try {
      for (const [, source] of edited) parse(source);
    } catch (error) {
      if (error instanceof JSONError) return null;
      throw error;
    }
    return edited.map(([name, source]) => [name, compact(source)]);
  }

  const textsOf = (some) => new Map(some.map((field) => [fields.indexOf(field), field.draft()]));
  const element = sections.map(([title, description, members]) => h('section.form-group',
    h('div', h('h2', title), h('p.hint', description)), fieldRows(members)));
  return {
    element, shown, load, build, eventEdits,
    texts: () => textsOf(fields),
    edits: () => textsOf(shown().filter((field) => field.touched())),
  };
}
