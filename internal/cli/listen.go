package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	// defaultSinkAddress is where the example subscriptions deliver.
	defaultSinkAddress = "127.0.0.1:9090"
	defaultSink        = "http://" + defaultSinkAddress
)

// A listener is a sink that prints what it gets.
type listener struct {
	*program
	secrets                words
	status, failFirst, end count
	retryAfter, delay      duration
	verbose                bool
	stop                   context.CancelFunc
	stopping               <-chan struct{}

	mu              sync.Mutex // guards the output and the counts
	requests, taken int
}

func (p *program) listenCommand() *cobra.Command {
	l := &listener{program: p}
	cmd := &cobra.Command{
		Use:        "listen [ADDRESS|PORT]",
		SuggestFor: []string{"sink"},
		Short:      "Run a sink that prints what it gets",
		Long: `Run a sink that prints what it gets, on any path of ` + defaultSink + ` unless
given an address. It can verify signatures, and fail on purpose to show what a
subscription then does.`,
		Example: `  eventbus listen
  eventbus listen 9191 --verbose

  # Refuse what is not signed with this secret
  EVENTBUS_SIGNING_SECRETS=whsec_... eventbus listen

  # Be down for three requests, then recover
  eventbus listen --fail 503 --fail-first 3 --retry-after 2s

  # In a script: wait for one event and print its data
  eventbus listen --count 1 -o json | jq '.events[].data'`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := l.prepare(); err != nil {
				return err
			}
			return l.run(cmd.Context(), cmp.Or(optionalArg(args), defaultSinkAddress))
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.BoolVarP(&l.verbose, "verbose", "v", false, "print the headers, and each event in full")
	f.Var(&l.secrets, "signing-secrets", "answer 401 unless a request is signed with one of these")
	f.Var(&l.status, "fail", "answer with this status, from 300 to 599")
	f.Var(&l.failFirst, "fail-first", "fail only so many requests, with 503 unless --fail is given")
	f.Var(&l.retryAfter, "retry-after", "send this Retry-After with each failure")
	f.Var(&l.delay, "delay", "wait this long before each answer")
	f.Var(&l.end, "count", "exit after taking so many events")
	withVariables(f, "signing-secrets")
	p.addOutputFlag(cmd)
	return cmd
}

func (l *listener) prepare() error {
	if l.status == 0 && l.failFirst > 0 {
		l.status = http.StatusServiceUnavailable
	}
	switch {
	case l.status != 0 && (l.status < 300 || l.status > 599):
		return misuse("--fail takes an HTTP status from 300 to 599, such as 503; for a number of requests use --fail-first")
	case l.status == 0 && l.retryAfter > 0:
		return misuse("--retry-after needs --fail or --fail-first")
	}
	for _, secret := range l.secrets {
		if _, err := webhook.SigningKey(secret); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func (l *listener) run(ctx context.Context, address string) error {
	if !strings.Contains(address, ":") {
		address = net.JoinHostPort("127.0.0.1", address)
	}
	ctx, l.stop = context.WithCancel(ctx)
	defer l.stop()
	l.stopping = ctx.Done()
	s, err := startSink(strings.TrimPrefix(address, "http://"), l.respond)
	if err != nil {
		return withHint(err, "choose another port, as in `eventbus listen 9191`; 0 takes a free one")
	}
	l.notes.Line("Listening on %s %s", terminal.Bold.Of(s.url), terminal.Dim.Of("(Ctrl-C stops)"))
	<-ctx.Done()
	s.close(l.abort)
	return nil
}

func (l *listener) respond(w http.ResponseWriter, r *http.Request, got received) {
	var unsigned error
	if len(l.secrets) > 0 {
		if unsigned = delivery.Verify(l.secrets, r.Header, got.body); unsigned == nil {
			got.Signature = "verified"
		} else {
			got.Signature = unsigned.Error()
		}
	}
	l.mu.Lock()
	l.requests++
	var refusal error
	switch got.Status = http.StatusNoContent; {
	case unsigned != nil:
		got.Status, refusal = http.StatusUnauthorized, unsigned
	case l.status != 0 && (l.failFirst == 0 || l.requests <= int(l.failFirst)):
		got.Status, refusal = int(l.status), errors.New("eventbus listen was told to fail")
		if l.retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int((time.Duration(l.retryAfter)+time.Second-1)/time.Second)))
		}
	case l.end > 0 && l.taken >= int(l.end):
		// The bus keeps what comes too late to be printed.
		l.mu.Unlock()
		http.Error(w, "eventbus listen is stopping", http.StatusServiceUnavailable)
		return
	default:
		l.taken += len(got.Events)
	}
	l.print(got)
	last := l.end > 0 && l.taken >= int(l.end)
	l.mu.Unlock()

	select {
	case <-time.After(time.Duration(l.delay)):
	case <-r.Context().Done():
	case <-l.stopping:
	}
	if refusal != nil {
		http.Error(w, refusal.Error(), got.Status)
	} else {
		w.WriteHeader(got.Status)
	}
	if last {
		l.stop()
	}
}

func (l *listener) print(got received) {
	if l.json() {
		l.out.JSONLine(got)
		return
	}
	status := terminal.Green.Of(got.Status)
	if got.Status != http.StatusNoContent {
		status = terminal.Red.Of(got.Status)
	}
	lead := terminal.Format("%s  %s %s → %s", terminal.Dim.Of(clock(got.Time)), got.Method, terminal.Cyan.Of(got.Path), status)
	if got.Attempt > 1 {
		lead += terminal.Yellow.Of(terminal.Format("  attempt %d", got.Attempt))
	}
	if got.Signature == "verified" {
		lead += terminal.Green.Of("  signed")
	} else if got.Signature != "" {
		lead += "  " + terminal.Red.Of(got.Signature)
	}
	for _, e := range got.Events {
		l.printEvent(lead, e, l.verbose)
	}
	if len(got.Events) == 0 {
		l.out.Line("%s  %s", lead, terminal.Yellow.Of("no CloudEvent: "+got.Error))
		if got.Body != "" {
			l.out.Fit("  %s", got.Body)
		}
	}
	if l.verbose {
		for _, name := range slices.Sorted(maps.Keys(got.Headers)) {
			l.out.Line("  %s", terminal.Dim.Of(name+": "+got.Headers[name]))
		}
	}
}
