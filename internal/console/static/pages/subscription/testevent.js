// Sends a test event to one subscription, and shows what became of it.

import { path, read, request } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { compact, format, object } from '../../lib/json.js';
import { href } from '../../lib/routes.js';
import { latest, poll } from '../../lib/tasks.js';
import { button, iconButton } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { mayChange, timeline } from '../../ui/fate.js';
import { placeError } from '../../ui/fields.js';
import { outcomeBadge } from '../../ui/health.js';
import { card } from '../../ui/layout.js';
import { jsonMember, readyToSend } from '../../ui/members.js';
import { errorSlot } from '../../ui/notice.js';

const REFRESH_MS = 1000;

/** Returns the `element` that shows the latest test, and `open(bus)`, which asks for the event and sends it. */
export function testEvent({ id, url }, signal) {
  const element = h('div.stack', { role: 'status' });
  const nextTest = latest(signal);
  let lastSent = '';

  function open(bus) {
    const event = jsonMember('Event', '/event', { placeholder: 'Empty: an event of the type eventbus.test.' });
    event.load(lastSent);
    async function useNewest() {
      const [newest] = await read(path`buses/${bus}/events`, signal, { order: 'newest', limit: 1 });
      if (newest) event.set(format(newest.event));
      else event.annotate({ warnings: [{ detail: 'The bus has no events yet.' }] });
    }
    dialog({
      title: 'Send a test event',
      wide: true,
      content: [
        h('p', 'It goes to this subscription alone: past its filter, and through its transformer and its queue.'),
        event.element,
        h('div.presets', button('Start from the bus’s newest event', useNewest)),
      ],
      action: 'Send it',
      ready: () => readyToSend([event]),
      place: (error) => placeError([event], error),
      async submit() {
        const { value } = await request('POST', `${url}/test`, { body: object([['event', compact(event.json())]]) });
        lastSent = event.json();
        follow(bus, value.position);
      },
    });
  }

  function follow(bus, position) {
    const [body, errors] = [h('div.card-body', h('p', 'Sent.')), errorSlot()];
    const close = () => {
      nextTest();
      element.replaceChildren();
    };
    element.replaceChildren(card('Test event', iconButton('cross', 'Close the test', close), errors.element, body));
    poll({ signal: nextTest(), interval: REFRESH_MS, report: errors.report }, async (run) => {
      const { subscriptions: [fate] } = await read(path`buses/${bus}/events/${position}/trace`, run, { subscription: id });
      patch(body,
        h('div.outcome', outcomeBadge(fate.outcome), h('span', fate.summary), h('a', { href: href.events({ bus, position, subscription: id }) }, 'See its trace')),
        timeline(fate));
      return mayChange(fate);
    });
  }

  return { element, open };
}
