// Lets an operator see the portal as one tenant does.

import { read, request } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { moment } from '../../lib/format.js';
import { textToCopy } from '../../ui/code.js';
import { dialog } from '../../ui/dialog.js';
import { fieldRows, placeError } from '../../ui/fields.js';
import { textMember, wide, withMembers } from '../../ui/members.js';
import { namesMember } from '../tokens/create.js';

const LIFETIME = '15m';
const SCOPE = { show: (json) => JSON.parse(json)[0], write: (scope) => JSON.stringify([scope]) };

/** Asks what the link may do, makes its token, and shows the link. `onMade` follows that. */
export async function portalDialog(tenant, onMade, signal) {
  const used = new Set((await read('statuses', signal, { tenant })).map(({ bus }) => bus));
  const scopes = wide(textMember('It may', '/scopes', { codec: SCOPE, choices: [['admin', 'Look and make changes'], ['read', 'Only look']] }));
  const buses = wide(namesMember('Buses', '/buses', 'The link shows the names and the event types of these.'));
  scopes.load('["admin"]');
  buses.load(JSON.stringify(used.size > 0 ? [...used] : ['default']));
  dialog({
    title: `Open the portal as ${tenant}`,
    content: [h('p', 'This makes a token of that tenant, which lasts for 15 minutes. You stay signed in here.'), fieldRows([scopes, buses])],
    action: 'Make the link',
    place: (error) => placeError([scopes, buses], error),
    async submit() {
      const { value } = await request('POST', 'tokens', { body: withMembers(JSON.stringify({ tenant, expires: LIFETIME }), [scopes, buses]) });
      // A tab that is opened after a request may be taken for a pop-up, so the user gets a link to click, once this dialog has closed.
      setTimeout(() => signal.aborted || showLink(value));
      onMade();
    },
  });
}

function showLink({ tenant, secret, expires }) {
  const link = new URL(`#token=${encodeURIComponent(secret)}`, document.baseURI).href;
  const open = h('a.button.primary', { href: link, target: '_blank', rel: 'noopener' }, 'Open it in a new tab');
  dialog({
    title: `The portal of ${tenant}`,
    content: [h('p', `Whoever has this link acts as that tenant until ${moment(expires)}.`), textToCopy(link, 'Copy the link'), h('div', open)],
  });
  open.focus();
}
