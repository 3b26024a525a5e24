// The fields of a subscription that depend on its protocol. Where a member means something else in another protocol, each
// has a field of its own, so that a change of protocol carries over no address, secret or default, and can be undone.

import { h } from '../lib/dom.js';
import { credentialMember, NATS_CREDENTIALS, WEBHOOK_CREDENTIALS } from './credential.js';
import { jsonMember, NUMBER, textMember, wide } from './members.js';
import { pairsMember } from './rows.js';
import { signingSecretsMember } from './secrets.js';

const [HTTP, PULL, NATS] = ['HTTP', 'PULL', 'NATS'];

const BOOLEAN = { show: String, write: String };
const REPLY = { show: (json) => JSON.parse(json).bus, write: (bus) => JSON.stringify({ bus }) };
// An empty field means the default, so an empty list needs a word.
const STATUSES = {
  show: (json) => JSON.parse(json).join(', ') || 'none',
  write: (text) => `[${text === 'none' ? '' : text.split(/[\s,]+/).filter(Boolean).map(NUMBER.write).join(',')}]`,
};

/**
 * Returns the `protocol` and `signing` fields, and `groups` of members. `applies(field)` says whether a field belongs to the chosen
 * protocol. The others are hidden when the user chooses; call `refresh()` after setting the protocol in any other way.
 */
export function protocolFields() {
  const homes = new Map();
  const only = (protocols, ...fields) => {
    for (const { element } of fields) homes.set(element, protocols);
    return fields;
  };
  const wording = (texts) => Object.entries(texts).map(([name, text]) => only([name], { element: h('span', text) })[0].element);

  const protocol = wide(textMember('Protocol', '/protocol', {
    choices: [[HTTP, 'Webhook'], [PULL, 'Pull'], [NATS, 'NATS']],
    absent: HTTP,
    hint: wording({
      HTTP: 'The bus sends each event to a URL.',
      PULL: 'Workers ask for events, and acknowledge them. There is no sink.',
      NATS: 'The bus publishes each event on a NATS server.',
    }),
  }));
  const mode = (choices, hint) => textMember('Mode', '/protocolsettings/mode', { choices, absent: 'structured', hint });
  const signing = signingSecretsMember();

  const groups = {
    destination: [
      ...only([HTTP],
        wide(textMember('URL', '/sink', { placeholder: 'https://example.com/hook' })),
        mode(['structured', 'binary', 'batch'], 'In binary mode the body is the data alone, which suits chat webhooks.')),
      ...only([NATS],
        wide(textMember('Server', '/sink', { placeholder: 'nats://example.com:4222' })),
        wide(textMember('Subject', '/protocolsettings/subject', { placeholder: 'orders.<$.type>', hint: 'A path in angle brackets takes a value from the event.' })),
        textMember('JetStream', '/protocolsettings/jetstream', {
          codec: BOOLEAN, choices: [['true', 'on'], ['false', 'off']], absent: 'true', hint: 'On waits for a stream’s acknowledgement. Turn it off for plain subscribers.',
        }),
        mode(['structured', 'binary'], 'In binary mode the payload is the data alone.')),
      ...only([PULL], textMember('Lease', '/delivery/timeout', { placeholder: '1m', hint: 'How long a worker may hold an event, unless it asks for another time.' })),
    ],
    attempt: [
      ...only([HTTP],
        textMember('Method', '/protocolsettings/method', { placeholder: 'POST' }),
        textMember('Header encoding', '/protocolsettings/headerencoding', {
          choices: ['percent', 'none'], absent: 'percent', hint: 'For binary mode. Choose none if the sink shows %20 for a space.',
        })),
      ...only([HTTP, NATS], textMember('Timeout', '/delivery/timeout', { placeholder: '15s' })),
    ],
    pace: [
      ...only([HTTP, NATS], textMember('Concurrency', '/delivery/concurrency', {
        codec: NUMBER, placeholder: '32', hint: wording({ HTTP: 'Requests at once.', NATS: 'Messages at once.' }),
      })),
      ...only([PULL], textMember('Concurrency', '/delivery/concurrency', { codec: NUMBER, placeholder: '1000', hint: 'Events leased at once.' })),
      textMember('Rate limit', '/delivery/ratelimit', {
        codec: NUMBER, placeholder: '0', hint: [wording({ HTTP: 'Requests', PULL: 'Events', NATS: 'Messages' }), ' a second; 0 is none.'],
      }),
    ],
    retries: only([HTTP], wide(textMember('Final statuses', '/delivery/retry/final', {
      codec: STATUSES, placeholder: '400, 413, 415, 422', hint: 'These answers make a dead letter at once. Write none to retry them all.',
    }))),
    request: only([HTTP],
      pairsMember('Headers', '/protocolsettings/headers', { noun: 'header', example: ['X-Team', 'shop'] }),
      jsonMember('Computed parts', '/protocolsettings/computed', {
        placeholder: 'None', hint: ['A path, query and headers from each event, such as ', h('code', '{"path": "/users/<$.data.id>", "query": {"kind": "<$.type>"}}')],
      }),
      jsonMember('Batch', '/delivery/batch', { placeholder: 'The defaults', hint: ['For batch mode, such as ', h('code', '{"size": 100, "wait": "100ms"}')] }),
      textMember('Reply bus', '/reply', { codec: REPLY, placeholder: 'No replies', hint: 'An event that the sink answers with is published there.' }),
      textMember('Handshake origin', '/protocolsettings/handshake', { placeholder: 'No handshake', hint: 'Nothing is sent until the sink allows this origin.' })),
    credentials: [
      ...only([HTTP], credentialMember(WEBHOOK_CREDENTIALS), signing),
      ...only([NATS], credentialMember(NATS_CREDENTIALS)),
    ],
  };

  const applies = ({ element }) => homes.get(element)?.includes(protocol.input.value) ?? true;
  function refresh() {
    for (const element of homes.keys()) element.hidden = !applies({ element });
  }
  protocol.input.addEventListener('input', refresh);
  refresh();
  return { protocol, signing, groups, applies, refresh };
}
