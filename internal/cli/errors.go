package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
)

// Exit codes.
const (
	exitFailed      = 1
	exitMisuse      = 2
	exitDamaged     = 3
	exitInterrupted = 130 // as shells report SIGINT
)

// A failure is an error with a next step, or with an exit code of its own.
type failure struct {
	err  error // nil if all has been said already
	hint string
	code int // 0 leaves it to what err wraps
}

func (f *failure) Error() string { return fmt.Sprint(f.err) }

func (f *failure) Unwrap() error { return f.err }

func withHint(err error, format string, args ...any) error {
	return &failure{err: err, hint: fmt.Sprintf(format, args...)}
}

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	name := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		name, _, _ = strings.Cut(letters, "=")
	}
	return misuse("%w%s", err, didYouMean(name, known))
}

// report is the one place where an error becomes a message, a hint and an exit code.
func (p *program) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	code := exitFailed
	_, misused := errors.AsType[usageError](err)
	if misused {
		code = exitMisuse
	}
	hints := []string{p.hintFor(cmd, err)}
	for f, ok := err.(*failure); ok; f, ok = err.(*failure) { //nolint:errorlint // Each layer is taken off in turn.
		err, code, hints = f.err, cmp.Or(f.code, code), append(hints, f.hint)
	}
	if errors.Is(err, context.Canceled) {
		p.notes.Line("%s", terminal.Dim.Of("interrupted"))
		code = exitInterrupted
	} else if err != nil {
		p.printFault(terminal.Red.Of("error:"), err)
	}
	for _, hint := range hints {
		if hint != "" {
			p.hint("%s", hint)
		}
	}
	return code
}

func (p *program) hintFor(cmd *cobra.Command, err error) string {
	if _, ok := errors.AsType[usageError](err); ok {
		return fmt.Sprintf("`%s --help` has examples", cmd.CommandPath())
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "if a private authority signed the bus's certificate, give its PEM file with --ca or EVENTBUS_CA"
	}
	if lost, ok := errors.AsType[*client.NoAnswerError](err); ok && lost.Unsent {
		return "start a bus with `eventbus serve`, or say where yours is with --url or EVENTBUS_URL"
	}
	problem, ok := errors.AsType[*client.Problem](err)
	switch {
	case ok && problem.Foreign:
		return "that is not how a bus answers; check --url or EVENTBUS_URL, and whether it needs https://"
	case ok && problem.Status == http.StatusPreconditionFailed:
		return "someone else changed it just now; run the command again"
	}
	return p.accessHint(cmd, err)
}

// printFault prints each of the errors that err joins, with a caret where one has a column.
func (p *program) printFault(label terminal.Text, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			p.printFault(label, each)
		}
		return
	}
	p.notes.Line("%s %v", label, err)
	if fault, ok := errors.AsType[*input.Error](err); ok && fault.Text != "" && fault.Caret > 0 {
		before, after := around(fault.Text, fault.Caret)
		p.notes.Line("    %s%s", before, after)
		p.notes.Line("    %s%s", terminal.Spaces(before.Width()), terminal.Red.Of("^"))
	}
}

// around splits the line of text that holds a character, counted from 1, in front of it.
func around(text string, caret int) (before, after terminal.Text) {
	const reach = 48 // characters on either side, so that most terminals do not wrap the line
	characters := []rune(strings.ReplaceAll(text, "\t", " "))
	at := min(caret-1, len(characters))
	head, tail := string(characters[max(at-reach, 0):at]), string(characters[at:min(at+reach, len(characters))])
	if i := strings.LastIndexByte(head, '\n'); i >= 0 {
		head = head[i+1:]
	} else if at > reach {
		head = "…" + head
	}
	tail, _, ended := strings.Cut(tail, "\n")
	if !ended && at+reach < len(characters) {
		tail += "…"
	}
	return terminal.Escape(head), terminal.Escape(tail)
}

// locateRefusal traces the bus's refusal of a value back to the file.
func locateRefusal(v input.Value, err error) error {
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || len(problem.Faults) == 0 {
		return err
	}
	var faults []error
	for _, f := range problem.Faults {
		faults = append(faults, &event.InputError{Pointer: f.Pointer, Column: f.Column, Detail: f.Detail})
	}
	return v.Locate(errors.Join(faults...))
}

// fileError leaves out the system call, which means nothing to a user.
func fileError(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path.Path, path.Err)
	}
	return err
}

// unlessInterrupted is for commands that run until they are stopped, which is then no failure.
func unlessInterrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
