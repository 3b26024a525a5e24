// Package cli is the eventbus command line, with a file per command.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/terminal"
)

// A Process is all that a command is given from outside.
type Process struct {
	Args           []string // without the program's name
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(name string) string
	Signals        <-chan os.Signal // the first asks for a clean stop, and the second cuts that short
	Build          Build
}

// A program is one run of the command line. Results go to out; progress, notes and errors go to notes.
type program struct {
	Process
	out, notes *terminal.Printer
	// abort ends at the second signal. A command's own context ends at the first.
	abort context.Context

	output choice
	bus    connection
}

// Run runs a command line and returns its exit code.
func Run(process Process) int {
	abort, cutShort := context.WithCancel(context.Background())
	defer cutShort()
	ctx, stop := context.WithCancel(abort)
	defer stop()
	go func() {
		for _, cancel := range []context.CancelFunc{stop, cutShort} {
			select {
			case <-process.Signals:
				cancel()
			case <-abort.Done():
			}
		}
	}()

	p := &program{
		Process: process,
		out:     terminal.NewPrinter(process.Stdout, process.Getenv),
		notes:   terminal.NewPrinter(process.Stderr, process.Getenv),
		abort:   abort,
		output:  oneOf("text", "json"),
	}
	cmd, err := p.root().ExecuteContextC(ctx)
	if err == nil && p.out.Err() != nil {
		err = fmt.Errorf("the output is incomplete: %w", p.out.Err())
	}
	return p.report(cmd, err)
}

func (p *program) root() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "eventbus",
		Short: "A CloudEvents bus that filters, reshapes and delivers events",
		Long: `eventbus stores CloudEvents, and delivers each to the subscriptions that match
it: to a webhook, to a NATS server, or to workers that pull.

Commands find the bus through EVENTBUS_URL (` + defaultURL + `) and
sign in with EVENTBUS_TOKEN. Give them -o json for scripts.`,
		Example: `  # See it work, with nothing to set up
  eventbus demo

  # From nothing to a filtered event at a sink, in three terminals
  eventbus serve
  eventbus listen
  eventbus subscriptions create big --sql "data.total > 100" --sink ` + defaultSink + `
  eventbus send --type order.paid --data '{"total": 250}'

  # Pull events, with no sink
  eventbus subscriptions create jobs --pull --start earliest
  eventbus receive jobs

  # Why did the last event not arrive?
  eventbus trace`,
		Version:           p.Build.Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return p.readVariables(cmd) },
	})
	// Given nil, cobra would read the arguments of the process.
	root.SetArgs(append([]string{}, p.Args...))
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("eventbus {{.Version}}\n")

	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run:", []*cobra.Command{
			p.demoCommand(), p.serveCommand(), p.listenCommand(), p.healthCommand(), p.damageCommand(), p.checkCommand(), p.backupCommand(), p.restoreCommand(),
		}},
		{"Events:", []*cobra.Command{
			p.sendCommand(), p.receiveCommand(), p.tailCommand(), p.traceCommand(), p.busesCommand(), p.sourcesCommand(), p.typesCommand(),
		}},
		{"Subscriptions:", []*cobra.Command{
			p.applyCommand(), p.testCommand(), p.importCommand(), p.subscriptionsCommand(), p.deadLettersCommand(), p.replayCommand(),
			p.resendCommand(), p.retryCommand(),
		}},
		{"Access:", []*cobra.Command{p.whoamiCommand(), p.tokensCommand(), p.tenantsCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(p.versionCommand(), p.completionCommand())
	return root
}

// group makes cmd a command that only holds others. Left alone, cobra would
// answer a misspelt subcommand with help and success.
func group(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(commands...)
	cmd.Args = cobra.ArbitraryArgs
	cmd.FParseErrWhitelist.UnknownFlags = true // they belong to the command that was meant
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return misuse("%s has no command %q%s", cmd.CommandPath(), args[0], suggestCommand(cmd, args[0]))
	}
	return cmd
}

// suggestCommand returns "; did you mean …?" if word is close to a subcommand of cmd, or to a word that stands for one.
func suggestCommand(cmd *cobra.Command, word string) string {
	var known []string
	for _, sub := range cmd.Commands() {
		known = append(known, sub.Name())
		for _, synonym := range sub.SuggestFor {
			if strings.EqualFold(synonym, word) {
				return didYouMean(sub.Name(), known)
			}
		}
	}
	return didYouMean(word, known)
}

func didYouMean(word string, known []string) string {
	if remedy := suggest.Remedy(word, known, ""); remedy != "" {
		return "; " + remedy
	}
	return ""
}

// takes checks the number of arguments, of which a most of -1 allows any.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return misuse("an argument is missing: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		case most >= 0 && len(args) > most:
			return misuse("%q is an argument too many: %s", args[most], cmd.UseLine())
		case slices.Contains(args, ""):
			return misuse("an argument is empty; is a variable of the shell not set?")
		}
		return nil
	}
}

// optionalArg returns the one argument that a command may be given, or nothing.
func optionalArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// json reports whether the output is for a script.
func (p *program) json() bool { return p.output.value == "json" }
