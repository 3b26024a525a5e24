package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/backup"
	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/terminal"
)

func (p *program) restoreCommand() *cobra.Command {
	var config store.Config
	var verify bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a new store from a backup",
		Long: `Make a store from a file of ` + "`eventbus backup`" + `, in --data-dir or at --nats-url,
whichever kind the backup came from. Then start the bus on it. It goes on from
the moment of the backup, so do not run it beside the original.

All of the file is verified first, and one that is cut off or damaged changes
nothing. A store that already has data is refused. No bus starts on a restore
that did not finish: run it again.

A backup whose secrets are encrypted needs their key in --encryption-key-file,
though not for --verify. The new store gets the first key of that file.

A FILE of - is standard input. A pipe is first copied to TMPDIR.`,
		Example: `  eventbus restore bus.backup --data-dir /var/lib/eventbus

  # To a cluster, with a smaller budget than the original had
  eventbus restore bus.backup --nats-url nats://a:4222,nats://b:4222 --replicas 3 --max-store 8GiB

  # Is this file whole?
  eventbus restore bus.backup --verify`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			prepare := prepareStore
			if verify {
				prepare = readKeys
			}
			if err := prepare(cmd.Flags(), &config); err != nil {
				return err
			}
			report, err := p.readBackup(cmd.Context(), args[0], config, verify)
			if err == nil {
				p.printRestored(report, config, verify)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	addDataDirFlag(f, &config)
	addNATSFlags(f, &config)
	addReplicasFlag(f, &config)
	addBudgetFlags(f, &config, "what the backup's store had")
	f.VisitAll(func(flag *pflag.Flag) { withVariables(f, flag.Name) })
	f.BoolVar(&verify, "verify", false, "only read the file, and say what it holds")
	p.addOutputFlag(cmd)
	return cmd
}

func (p *program) readBackup(ctx context.Context, name string, config store.Config, verify bool) (report backup.Report, err error) {
	// A large file takes a while, and a mistake in the flags should not wait for that.
	if !verify {
		if err := store.CheckRestoreTarget(ctx, config); err != nil {
			return report, err
		}
	}
	bar := p.newProgress()
	defer bar.clear()
	file, size, release, err := p.openBackup(ctx, name)
	if err != nil {
		return report, fileError(err)
	}
	defer release()
	progress := func(phase backup.Phase, done int64) {
		verb := map[backup.Phase]string{backup.Checking: "verified", backup.Writing: "restored"}[phase]
		bar.show(done, size, fmt.Sprintf("%s %s of %s", verb, formatSize(done), formatSize(size)))
	}
	if verify {
		report, err = backup.Verify(ctx, file, size, config.Keys, progress)
	} else {
		report, err = backup.Restore(ctx, file, size, config, progress)
	}
	if name == "-" {
		name = "standard input"
	}
	return report, explainRestore(name, err)
}

func explainRestore(name string, err error) error {
	for _, refused := range []struct {
		cause  error
		remedy string
	}{
		{backupfile.ErrNotBackup, "give a file of `eventbus backup`, unpacked and decrypted; an archive of a data directory needs only to be unpacked"},
		{backupfile.ErrNewer, "restore it with that release, or a later one"},
		{backupfile.ErrCutOff, "copy the file again, or use another backup"},
		{backupfile.ErrDamaged, "copy the file again, or use another backup"},
		{backupfile.ErrGivenUp, "use another backup"},
		{keyring.ErrMissingKey, "a backup needs the key that its bus had at the time"},
	} {
		if errors.Is(err, refused.cause) {
			return withHint(fmt.Errorf("%s: %w", name, err), "nothing was changed; %s", refused.remedy)
		}
	}
	return err
}

// openBackup returns a file that can be read several times.
func (p *program) openBackup(ctx context.Context, name string) (_ io.ReaderAt, size int64, release func(), err error) {
	from, release := p.Stdin, func() {}
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return nil, 0, nil, err
		}
		from, release = f, func() { _ = f.Close() } // It was only read.
	}
	if terminal.IsTerminal(from) {
		release()
		return nil, 0, nil, misuse("a backup cannot be typed: give its FILE, or a pipe for standard input")
	}
	if f, ok := from.(*os.File); ok {
		switch info, err := f.Stat(); {
		case err == nil && info.Mode().IsRegular():
			return f, info.Size(), release, nil
		case err == nil && info.IsDir():
			release()
			return nil, 0, nil, misuse("%s is a directory: give the file that `eventbus backup` wrote", name)
		}
	}
	defer release()
	return spool(ctx, from)
}

// spool copies a pipe to a private temporary file.
func spool(ctx context.Context, from io.Reader) (_ io.ReaderAt, size int64, release func(), err error) {
	const advice = "a pipe is copied to a temporary file first, which failed: %w; set TMPDIR, or give a file"
	f, err := os.CreateTemp("", "eventbus-restore")
	if err != nil {
		return nil, 0, nil, fmt.Errorf(advice, withoutPath(err))
	}
	// Where an open file can lose its name, not even a kill leaves its secrets behind.
	named := os.Remove(f.Name()) != nil
	release = func() {
		_ = f.Close()
		if named {
			_ = os.Remove(f.Name())
		}
	}
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(f, from)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		size, err = f.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		release()
		return nil, 0, nil, fmt.Errorf(advice, withoutPath(err))
	}
	return f, size, release, nil
}

func (p *program) printRestored(r backup.Report, config store.Config, verified bool) {
	if p.json() {
		p.out.JSON(r)
		return
	}
	contents := fmt.Sprintf("%s, %s and %s, as of %s", countedBuses(r.Buses), counted(r.Subscriptions, "subscription"), counted(r.Events, "event"), clock(r.Time))
	if verified {
		p.out.Line("%s the backup is whole, with %s", markGood, contents)
		for _, id := range r.Keys {
			if config.Keys == nil {
				p.out.Line("%s a restore needs the key with the id %s; give --%s to check that you have it", markNeutral, id, keyFileFlag)
			} else {
				p.out.Line("%s its secrets are encrypted under the key with the id %s, which you have", markGood, id)
			}
		}
		return
	}
	for _, b := range r.Resized {
		why := "to fit the budget"
		if b.To > b.From {
			why = "since its log was nearly full, and takes a little more room once it is restored"
		}
		p.out.Line("%s the bus %s now has a maxbytes of %s, in place of %s, %s", markNeutral, b.Bus, formatSize(b.To), formatSize(b.From), why)
	}
	p.out.Line("%s restored %s", markGood, contents)
	start := "`eventbus serve` with the same --nats-url"
	if config.URL == "" {
		start = fmt.Sprintf("`eventbus serve --data-dir %s`", config.DataDir)
	}
	if config.Keys.First() != keyring.None {
		start += ", and give it the same --" + keyFileFlag
	}
	p.note("once the original is stopped, run %s", start)
}
