// Tries a filter and a transformer on an event, as they are typed. The bus does the evaluating, with the code that routes.

import { APIError, path, request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { compact, format, isObject, object } from '../../lib/json.js';
import { href, remember } from '../../lib/routes.js';
import { may, SYSTEM_BUS } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { busPicker, button } from '../../ui/controls.js';
import { editor } from '../../ui/editor.js';
import { clauseMarks } from '../../ui/explanation.js';
import { annotateFields } from '../../ui/fields.js';
import { card, pageHeader } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { toast } from '../../ui/toast.js';
import { createDialog, mayCreate } from '../subscription/create.js';
import { linkedDraft, savedDraft, saveDraft } from './draft.js';
import { examplePicker } from './picker.js';
import { recentCard } from './recent.js';
import { resultCards } from './result.js';

const RETRY_MS = 3000;
const FIX_FIRST = 'The result is back as soon as the problem shown above is fixed.';

export function playgroundPage({ query }, signal) {
  const draft = savedDraft();
  const field = (label, name, placeholder) => editor({ label, pointer: `/${name}`, placeholder, onInput: edited });
  const editors = {
    filters: field('Filter', 'filters', 'Empty: every event matches.'),
    transformer: field('Transformer', 'transformer', 'Empty: the event is sent as it is.'),
    event: field('Event', 'event', '{"id": "1", "source": "/shop", "type": "order.paid"}'),
  };
  const fields = Object.values(editors);
  const errors = errorSlot();
  const result = resultCards();
  const picker = busPicker({ current: draft.bus, signal }, (bus) => load({ bus }));
  const recent = recentCard({ ask, onChosen: (event) => load({ event: format(event) }), currentBus: () => draft.bus }, signal);
  const examples = examplePicker({ onExample: load, onType: openType }, signal);
  const sendButton = button('Send the event', send, { symbol: 'send' });
  let link = query.subscription || query.position || query.type ? query : null;

  const report = (error) => {
    errors.report(error);
    if (error) result.wait(FIX_FIRST);
  };
  const evaluation = poll({ signal, interval: RETRY_MS, report }, async (run) => {
    if (link) await openLink(run);
    await evaluate(run);
    return false;
  });

  async function openLink(run) {
    fill(await linkedDraft(link, draft, run));
    link = null;
    remember(href.playground());
  }

  function openType(type) {
    link = { bus: draft.bus, type };
    evaluation.refresh();
  }

  function fill(values) {
    for (const [name, one] of Object.entries(editors)) if (name in values) one.set(values[name]);
    if (values.starter) draft.starter = values.starter;
    if (values.bus) {
      recent.outdate();
      draft.bus = values.bus;
      if (![...picker.options].some(({ value }) => value === draft.bus)) picker.append(h('option', { value: draft.bus }, `Bus: ${draft.bus}`));
      picker.value = draft.bus;
      sendButton.hidden = !may('publish') || draft.bus === SYSTEM_BUS;
      examples.offerTypesOf(draft.bus);
    }
    keep();
  }

  function keep() {
    for (const [name, one] of Object.entries(editors)) {
      if (name === 'filters' && draft.filters !== one.input.value) recent.outdate();
      draft[name] = one.input.value;
    }
    saveDraft(draft);
  }

  function edited() {
    link = null;
    keep();
    evaluation.soon();
  }

  function load(values) {
    fill(values);
    edited();
  }

  /**
   * Returns the editors' texts as members of a request, or null if one of them is not JSON.
   * They go without their layout, which would count against the bus's limits on size.
   */
  function members(...names) {
    const broken = names.filter((name) => !editors[name].check());
    return broken.length > 0 ? null : names.map((name) => [name, compact(editors[name].text())]);
  }

  /** Calls /evaluate with the named editors and more members. Returns null if the editors show why that failed. */
  async function ask(names, more, run) {
    const pairs = members(...names);
    if (!pairs) return null;
    const body = object([...pairs, ...more, ['bus', JSON.stringify(draft.bus)]]);
    try {
      return (await request('POST', 'evaluate', { body, signal: run })).value;
    } catch (error) {
      if (error.errors && annotateFields(fields, error)) return null;
      throw error;
    }
  }

  async function evaluate(run) {
    if (!editors.event.text() || !members(...Object.keys(editors))) {
      annotateFields(fields, {}); // leaves only the mistakes in syntax
      result.wait(editors.event.text() ? FIX_FIRST : 'Enter an event, or pick one of the recent events.');
      return;
    }
    const answer = await ask(Object.keys(editors), [], run);
    if (!answer) {
      result.wait(FIX_FIRST);
      return;
    }
    const { error, dropped, warnings, explanation } = answer;
    const inTransformer = error?.step && !dropped && !error.step.startsWith('/protocolsettings');
    const failedStep = inTransformer ? [{ pointer: `/transformer${error.step}`, detail: error.detail }] : [];
    annotateFields(fields, { errors: failedStep, warnings }, new Map([[editors.filters, (text, tree) => clauseMarks(explanation, text, tree)]]));
    result.show(answer);
  }

  async function send() {
    if (!editors.event.check() || !isObject(editors.event.text())) {
      editors.event.input.focus();
      throw new APIError(400, 'To be sent, the event must be one JSON object.');
    }
    const { bus } = draft;
    const { value } = await request('POST', path`buses/${bus}/events`, { body: compact(editors.event.text()) });
    const [{ position, duplicate }] = value.events;
    toast(duplicate ? 'The bus already has an event with this source and id. ' : 'Sent. ', h('a', { href: href.events({ bus, position }) }, 'See its trace'));
  }

  function save() {
    const pairs = members('filters', 'transformer');
    if (pairs) createDialog({ bus: draft.bus, ...Object.fromEntries(pairs) }, signal);
    else fields.find((one) => !one.check()).input.focus();
  }

  function pane(title, one) {
    const tidy = button('Format', () => one.check() && one.text() && load({ [one.pointer.slice(1)]: format(one.text()) }), { kind: 'quiet' });
    return card(title, Object.assign(tidy, { ariaLabel: `Format the ${title.toLowerCase()}` }), one.element);
  }

  fill(draft);
  return h('div.page',
    pageHeader('Playground', 'Nothing here is stored or sent until you say so.',
      examples.element, picker,
      sendButton,
      mayCreate() && button('Save as a subscription', save, { symbol: 'plus', kind: 'primary' })),
    errors.element,
    h('div.panes', pane('Filter', editors.filters), pane('Transformer', editors.transformer), pane('Event', editors.event)),
    h('div.panes', result.elements, recent.element));
}
