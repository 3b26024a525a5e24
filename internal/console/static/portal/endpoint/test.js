// Sends a test event to an endpoint, and shows what became of it.

import { h, patch } from '../../lib/dom.js';
import { object, put } from '../../lib/json.js';
import { latest, poll, sleep } from '../../lib/tasks.js';
import { jsonView } from '../../ui/code.js';
import { iconButton } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { mayChange } from '../../ui/fate.js';
import { textField } from '../../ui/fields.js';
import { card } from '../../ui/layout.js';
import { errorSlot } from '../../ui/notice.js';
import { ask, endpointURL, eventTypes, read } from '../api.js';
import { fateView, traceURL } from '../delivery.js';

const REFRESH_MS = 500;
// A test to a paused endpoint waits for as long as that lasts, so only this many looks follow each other so soon.
const QUICK_LOOKS = 10;
const SLOW_REFRESH_MS = 3000;

// An example may be a real event of the past. With its own id, the receiver would skip it or take it for that one.
function asTest(example) {
  const id = `test-${crypto.getRandomValues(new Uint32Array(2)).join('')}`;
  return put(put(put(example, ['id'], JSON.stringify(id)), ['time'], JSON.stringify(new Date().toISOString())), ['deliverat'], '');
}

/** Returns the `element` that shows the latest test, and `open(endpoint)`, which asks for the event and sends it. */
export function endpointTest(onEnded, signal) {
  const element = h('div.stack.test', { role: 'status' });
  const nextTest = latest(signal);

  async function open(endpoint) {
    const types = (await eventTypes(endpoint.bus, signal)).filter(({ type, example }) => example && (endpoint.types?.includes(type) ?? true));
    const choice = textField({ label: 'Event', pointer: '/type', choices: [['', 'A plain test message'], ...types.map(({ type }) => [type, `An example of ${type}`])] });
    const example = () => types.find(({ type }) => type === choice.input.value)?.example;
    const preview = h('div.stack');
    choice.input.addEventListener('change', () => preview.replaceChildren(...(example() ? [
      h('p.hint', 'It gets a new time, and an id that begins with ', h('code', 'test-'), '. Apart from that, your server cannot tell it from a real event.'),
      jsonView(example()),
    ] : [])));
    dialog({
      title: 'Send a test',
      wide: true,
      content: [h('p', 'It goes to this endpoint alone, in the same way as any other event, and is tried once.'), choice.element, preview],
      action: 'Send it',
      async submit() {
        const { value } = await ask('POST', `${endpointURL(endpoint.id)}/test`, { body: object([['event', example() && asTest(example())]]) });
        follow(endpoint, value);
      },
    });
  }

  function follow({ id, bus }, { position, event }) {
    const [body, errors] = [h('div.card-body', h('p', 'Sending…')), errorSlot()];
    const close = () => {
      nextTest();
      element.replaceChildren();
    };
    element.replaceChildren(card(`Test: ${JSON.parse(event).type}`, iconButton('cross', 'Close the test', close), errors.element, body));
    let looks = 0;
    poll({ signal: nextTest(), interval: REFRESH_MS, report: errors.report }, async (run) => {
      if (++looks > QUICK_LOOKS) await sleep(SLOW_REFRESH_MS, run);
      const { subscriptions: [fate] } = await read(traceURL(bus, position), run, { subscription: id });
      patch(body, fateView(fate));
      if (!mayChange(fate)) onEnded();
      return mayChange(fate);
    });
  }

  return { element, open };
}
