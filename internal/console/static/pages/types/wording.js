// How a type's declaration and its kind of validation are named.

import { badge } from '../../ui/health.js';

export const VALIDATIONS = new Map([
  ['off', { title: 'Off', effect: 'events are not checked' }],
  ['warn', { title: 'Warn', effect: 'an event that does not fit is accepted, and counted' }],
  ['reject', { title: 'Reject', effect: 'an event that does not fit is refused' }],
]);

export const validationOf = ({ validation = 'off' }) => VALIDATIONS.get(validation);

export const declaredBadge = ({ declared }) => (declared ? badge('info', 'Declared') : badge('neutral', 'Seen'));
