// A bus's events, with the trace of the chosen one beside them.

import { h } from '../../lib/dom.js';
import { href, remember } from '../../lib/routes.js';
import { homeBus } from '../../lib/session.js';
import { latest } from '../../lib/tasks.js';
import { pageHeader } from '../../ui/layout.js';
import { eventList } from './list.js';
import { tracePanel } from './trace.js';

export function eventsPage({ query }, signal) {
  const { field = '', q = '', from = '', to = '', subscription = '' } = query;
  const view = { bus: query.bus || homeBus(), field, q, from, to, position: '', subscription };
  const nextTrace = latest(signal);
  const list = eventList(view, change, signal);
  const columns = h('div.events', list.element);
  let trace = null;

  function change(values) {
    Object.assign(view, values);
    remember(href.events(view));
    if (values.position === undefined) return;
    const shown = nextTrace();
    trace?.remove();
    trace = view.position ? tracePanel(view, { change, close }, shown) : null;
    list.draw();
    if (!trace) return;
    columns.append(trace);
    trace.focus({ preventScroll: true });
  }

  function close() {
    const link = list.element.querySelector('[aria-current] .row-link');
    change({ position: '' });
    link?.focus();
  }

  addEventListener('keydown', (event) => {
    const clearsSearch = event.target.type === 'search' && event.target.value;
    if (event.key === 'Escape' && trace && !clearsSearch && !event.target.closest('dialog')) close();
  }, { signal });

  if (query.position) change({ position: query.position });
  return h('div.page', pageHeader('Events', 'Choose an event to see what each subscription did with it, and why.'), columns);
}
