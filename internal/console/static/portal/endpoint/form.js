// Adds an endpoint, or edits one. These are pages and not dialogs, since a list of types needs all the room that a frame has.

import { h, patch } from '../../lib/dom.js';
import { get, put } from '../../lib/json.js';
import { may } from '../../lib/session.js';
import { poll } from '../../lib/tasks.js';
import { linkButton, whileBusy } from '../../ui/controls.js';
import { placeError } from '../../ui/fields.js';
import { checked, readyToSend, textMember, withMembers } from '../../ui/members.js';
import { errorSlot, notice } from '../../ui/notice.js';
import { toast } from '../../ui/toast.js';
import { to } from '../addresses.js';
import { ask, changeEndpoint, endpointURL, offeredBuses } from '../api.js';
import { noBusPage } from '../buses.js';
import { busName, isWebhook } from '../wording.js';
import { freshSecrets, makeSecret } from './secret.js';
import { typePicker } from './typepicker.js';

const RETRY_MS = 5000;

const urlField = () => checked(textMember('URL', '/sink', {
  inputmode: 'url', placeholder: 'https://example.com/webhooks', hint: 'Each event is posted there as JSON. It must be a public address.',
}), (text) => !text && 'Enter the URL that events are to be sent to.');

const descriptionField = () => textMember('Description (optional)', '/description', { rows: 2, placeholder: 'What this endpoint is for' });

function formPage(title, back, content) {
  return h('div.page',
    h('header.page-header', h('div', h('a.crumb', { href: back.href }, back.label), h('h1', title))),
    may('admin') ? content : notice('info', 'This link lets you look, but not make changes.'));
}

function endpointForm({ fields, action, cancel, save }) {
  const errors = errorSlot();
  const submit = h('button.button.primary', { type: 'submit' }, action);
  function onsubmit(event) {
    event.preventDefault();
    errors.report(null);
    if (readyToSend(fields)) whileBusy(submit, save, (error) => placeError(fields, error) || errors.report(error));
  }
  return h('form.card.settings', { onsubmit, novalidate: true },
    h('div.endpoint-fields', fields.map(({ element }) => element)),
    h('footer', errors.element, h('span.spacer'), linkButton('Cancel', cancel), submit));
}

export function newEndpointPage(route, signal) {
  const buses = offeredBuses();
  if (buses.length === 0) return noBusPage('Add an endpoint');
  const bus = textMember('Events from', '/bus', { choices: buses.map((name) => [name, busName(name)]), hint: 'This cannot be changed later.' });
  const types = typePicker(null, signal);
  const fields = [urlField(), descriptionField(), bus, types];
  bus.load(JSON.stringify(buses[0]));
  bus.element.hidden = buses.length === 1;
  bus.input.addEventListener('change', () => types.offer(bus.input.value));
  types.offer(buses[0]);

  async function save() {
    const secret = makeSecret();
    const { value } = await ask('POST', 'subscriptions', { body: withMembers(JSON.stringify({ signingsecrets: [secret] }), fields) });
    freshSecrets.set(value.id, secret);
    if (!signal.aborted) location.hash = to.endpoint(value.id);
  }
  return formPage('Add an endpoint', { href: to.endpoints(), label: 'Endpoints' }, endpointForm({ fields, action: 'Add the endpoint', cancel: to.endpoints(), save }));
}

export function editEndpointPage({ id }, signal) {
  const [body, errors] = [h('div'), errorSlot()];
  poll({ signal, interval: RETRY_MS, report: errors.report }, async (run) => {
    if (!body.firstChild) body.append(editForm(await ask('GET', endpointURL(id), { signal: run }), signal));
    return false;
  });
  return formPage('Edit the endpoint', { href: to.endpoint(id), label: 'Endpoint' }, [errors.element, body]);
}

const originOf = (url) => (URL.canParse(url) ? new URL(url).origin : null);

// The bus lets no secret follow an endpoint to another origin, so that nobody can redirect one that they do not know.
const needsNewSecret = ({ sink, signingkeys }, url) => signingkeys?.length > 0 && originOf(url) !== null && originOf(url) !== originOf(sink);

function editForm({ value: loaded, text }, signal) {
  const { id } = loaded;
  const [url, description, types] = [urlField(), descriptionField(), typePicker(loaded.types ?? [], signal)];
  const fields = [isWebhook(loaded) && url, description, types].filter(Boolean);
  for (const field of [url, description]) field.load(get(text, ...field.keys));
  types.offer(loaded.bus);

  const warning = h('div.error-slot', { role: 'status' });
  url.element.append(warning);
  url.input.addEventListener('input', () => patch(warning, needsNewSecret(loaded, url.input.value.trim()) && notice('warn',
    h('b', 'Another host gets a new signing secret.'), ' It is shown when you save, and the old one stops signing at once.')));

  async function save() {
    let secret;
    await changeEndpoint(id, (current) => {
      const body = withMembers(current.text, fields.filter((field) => field.touched()));
      secret = url.touched() && needsNewSecret(current.value, url.input.value.trim()) && makeSecret();
      return secret ? put(put(body, ['signingkeys'], ''), ['signingsecrets'], JSON.stringify([secret])) : body;
    });
    if (secret) freshSecrets.set(id, secret);
    toast('Saved.');
    if (!signal.aborted) location.hash = to.endpoint(id);
  }
  return endpointForm({ fields, action: 'Save changes', cancel: to.endpoint(id), save });
}
