// Downloads a backup, which may be far larger than the browser's memory.

import { savedToken } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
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
      h('p', 'A backup holds every bus, with its events, subscriptions, backlogs and dead letters. It holds the secrets too, so keep it safe.'),
      h('p', savedToken() ? ['A browser’s download cannot send your token. Run this with the token in ', h('code', 'EVENTBUS_TOKEN'), ':']
        : 'Download it here, or from a shell:'),
      cliCommand('backup', file),
      !savedToken() && h('div', h('a.button.primary', { href: 'backup', download: file }, icon('download'), 'Download the backup')),
    ],
  });
}
