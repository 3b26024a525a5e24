// Downloads a backup, which may be far larger than the browser's memory.

import { h } from '../../lib/dom.js';
import { savedToken } from '../../lib/session.js';
import { cliCommand } from '../../ui/code.js';
import { dialog } from '../../ui/dialog.js';
import { icon } from '../../ui/icons.js';

// Only a link lets every browser write a download straight to disk, and a link cannot carry a token but in its URL.
export function backupDialog() {
  const file = `eventbus-${new Date().toISOString().slice(0, 10)}.backup`;
  dialog({
    title: 'Back up the bus',
    wide: true,
    content: [
      h('p', 'A backup holds every bus, with its events, subscriptions, backlogs and dead letters. Keep it safe.'),
      h('p', 'Its credentials and signing secrets are in clear, unless the bus has an encryption key. '
        + 'With one they stay encrypted, and the restored bus needs the same ', h('code', '--encryption-key-file'), '.'),
      h('p', savedToken() ? ['A browser’s download cannot send your token. Run this with the token in ', h('code', 'EVENTBUS_TOKEN'), ':']
        : 'Download it here, or from a shell:'),
      cliCommand('backup', file),
      !savedToken() && h('div', h('a.button.primary', { href: 'backup', download: file }, icon('download'), 'Download the backup')),
    ],
  });
}
