package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) backupCommand() *cobra.Command {
	return p.remote(&cobra.Command{
		Use:        "backup FILE",
		SuggestFor: []string{"dump", "snapshot", "export"},
		Short:      "Save all that the running bus stores to a file",
		Long: `Save all that the running bus stores: its events, subscriptions, backlogs and
dead letters, as they are at one moment. The bus goes on working meanwhile. It
needs a token with the scope admin.

FILE is replaced only once the new backup is whole and verified. Only you can
read it: it holds the events, and the secrets too, which are in clear unless the
bus has an --encryption-key-file. A FILE of - is standard output.

` + "`eventbus restore` makes a store from it.",
		Example: `  eventbus backup bus.backup
  eventbus backup --url https://bus.example.com "bus-$(date +%F).backup"
  eventbus backup - | gpg --encrypt -r ops@example.com > bus.backup.gpg`,
		Args: takes(1, 1),
	}, func(ctx context.Context, c *client.Client, args []string) error { return p.backup(ctx, c, args[0]) })
}

func (p *program) backup(ctx context.Context, c *client.Client, name string) (err error) {
	var taken client.Backup
	download := func(to io.Writer) (err error) {
		bar := p.newProgress()
		defer bar.clear()
		taken, err = c.Backup(ctx, to, func(done, total int64) {
			bar.show(done, total, fmt.Sprintf("copied %s of %s", formatSize(done), formatSize(total)))
		})
		return err
	}
	report := p.out
	switch {
	case name != "-":
		err = writeWhole(name, download)
	case terminal.IsTerminal(p.Stdout):
		return misuse("a backup is not for a terminal: give a FILE, or a pipe for standard output")
	default:
		name, report, err = "standard output", p.notes, download(p.Stdout)
	}
	switch {
	case client.HasStatus(err, http.StatusNotFound):
		return withHint(err, "a bus of an earlier release cannot be backed up while it runs: stop it, and copy its store")
	case err != nil:
		return fileError(err)
	case p.json():
		report.JSON(taken)
	default:
		report.Line("%s saved %s and %s to %s: %s, as of %s", markGood,
			countedBuses(taken.Buses), counted(taken.Subscriptions, "subscription"), name, formatSize(taken.Bytes), clock(taken.Time))
	}
	return nil
}

// writeWhole gives a private file its name only once write has succeeded and the file is on the disk.
func writeWhole(name string, write func(io.Writer) error) error {
	switch info, err := os.Stat(name); {
	case err == nil && info.IsDir():
		return misuse("%s is a directory: give a file, such as %s", name, filepath.Join(name, "bus.backup"))
	case err == nil && !info.Mode().IsRegular():
		return writeInPlace(name, write)
	case err == nil:
		// A link stays one.
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}
	dir := filepath.Dir(name)
	draft, err := os.CreateTemp(dir, ".eventbus-*.partial")
	if err != nil {
		return fmt.Errorf("no file can be made in %s: %w", dir, withoutPath(err))
	}
	if err = write(draft); err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), name)
	}
	if err == nil {
		return store.SyncDir(dir)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("writing %s: %w", name, failed.Err)
	}
	if failure := os.Remove(draft.Name()); failure != nil {
		return errors.Join(err, failure)
	}
	return err
}

// writeInPlace is for a pipe or a device, which a rename would replace.
func writeInPlace(name string, write func(io.Writer) error) error {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}
