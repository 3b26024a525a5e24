package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/examples"
	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	// demoTimeout is far more than three events need, even on a machine that is very busy.
	demoTimeout = time.Minute
)

// A demo is a run of the examples, and the output of `demo -o json`.
type demo struct {
	URL           string             `json:"url"`
	Events        []event.Event      `json:"events"`
	Subscriptions []demoSubscription `json:"subscriptions"`

	mu       sync.Mutex
	arrivals map[string][]event.Event // by the sink's path
	live     *listener                // takes over once the examples are done
}

type demoSubscription struct {
	Name     string          `json:"name"`
	Filters  json.RawMessage `json:"filters"`
	Received []event.Event   `json:"received"`
}

func (p *program) demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it work: a temporary bus, seven filters and three events",
		Long: `Start a temporary bus and a sink on free ports, create the seven example
subscriptions, send the three example events, and print what each sink
received. Nothing is left behind.`,
		Example: `  eventbus demo

  # Stay up, to try the console and the other commands
  eventbus demo --keep`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return p.demo(cmd.Context(), keep) },
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "stay up until interrupted")
	p.addOutputFlag(cmd)
	return cmd
}

func (p *program) demo(ctx context.Context, keep bool) (err error) {
	dir, err := os.MkdirTemp("", "eventbus-demo-")
	if err != nil {
		return withHint(err, "the demo needs a temporary directory; point TMPDIR at one that you can write to")
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()

	d := &demo{arrivals: map[string][]event.Event{}}
	s, err := startSink(anyLoopbackPort, d.respond)
	if err != nil {
		return err
	}
	defer s.close(p.abort)
	bus, err := app.Start(ctx, app.Config{
		Listen: anyLoopbackPort, Store: store.Config{DataDir: dir}, Logger: p.logger("error", "text"), Version: p.Build.Version,
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, bus.Stop(p.abort)) }()

	d.URL = bus.URL()
	if err := d.run(ctx, s.url); err != nil {
		return err
	}
	// Otherwise a reader that goes away, as head does, would end the process before it has tidied up.
	signal.Ignore(syscall.SIGPIPE)
	d.mu.Lock()
	p.printDemo(d, s.url, keep)
	d.live = &listener{program: p}
	d.mu.Unlock()
	if keep {
		<-ctx.Done()
	}
	return nil
}

func (d *demo) respond(w http.ResponseWriter, r *http.Request, got received) {
	d.mu.Lock()
	live := d.live
	if live == nil {
		d.arrivals[got.Path] = append(d.arrivals[got.Path], got.Events...)
	}
	d.mu.Unlock()
	if live != nil {
		live.respond(w, r, got)
	}
}

func (d *demo) run(ctx context.Context, sinkURL string) error {
	c, err := client.New(client.Config{URL: d.URL})
	if err != nil {
		return err
	}
	defer c.Close()
	subscriptions, err := readExamples("subscriptions", subscription.Parse)
	if err != nil {
		return err
	}
	for _, s := range subscriptions {
		s.Sink = sinkURL + "/" + s.Name
		if _, err := c.CreateSubscription(ctx, s); err != nil {
			return err
		}
	}
	if d.Events, err = readExamples("events", event.Parse); err != nil {
		return err
	}
	if _, err := c.Publish(ctx, resource.DefaultBus, d.Events...); err != nil {
		return err
	}
	if err := poll(ctx, func(ctx context.Context) error { return checkDelivered(ctx, c) }, demoTimeout); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range subscriptions {
		got := append([]event.Event{}, d.arrivals["/"+s.Name]...)
		slices.SortFunc(got, func(a, b event.Event) int { return d.numberOf(a) - d.numberOf(b) })
		d.Subscriptions = append(d.Subscriptions, demoSubscription{s.Name, s.Filters, got})
	}
	return nil
}

func readExamples[T any](dir string, parse func([]byte) (T, error)) ([]T, error) {
	entries, err := fs.ReadDir(examples.Files, dir)
	var all []T
	for _, entry := range entries {
		content, readErr := fs.ReadFile(examples.Files, path.Join(dir, entry.Name()))
		item, parseErr := parse(content)
		all, err = append(all, item), errors.Join(err, readErr, parseErr)
	}
	return all, err
}

// checkDelivered returns nil once no subscription has anything left to do for the events of the log.
func checkDelivered(ctx context.Context, c *client.Client) error {
	newest, err := newestPosition(ctx, c, resource.DefaultBus)
	if err != nil {
		return err
	}
	for status, err := range c.Statuses(ctx, client.SubscriptionQuery{}, "") {
		if err != nil {
			return err
		}
		if status.Position < newest || status.Backlog > 0 {
			return fmt.Errorf("subscription %s still has events to deliver", status.ID)
		}
	}
	return nil
}

// numberOf tells, from 1, which of the events that were sent e is, or 0 if none. They share their id.
func (d *demo) numberOf(e event.Event) int {
	return 1 + slices.IndexFunc(d.Events, func(sent event.Event) bool {
		return sent.Type() == e.Type() && payload(sent) == payload(e)
	})
}

func (p *program) printDemo(d *demo, sinkURL string, keep bool) {
	if p.json() {
		p.out.JSONLine(d)
		return
	}
	p.out.Line("Started a bus at %s and a sink at %s\n", d.URL, sinkURL)
	p.out.Line("%s", terminal.Bold.Of("Sent "+counted(len(d.Events), "event")))
	sent := terminal.NewTable()
	for i, e := range d.Events {
		sent.Row(terminal.Cyan.Of(i+1), e.Type(), terminal.Dim.Of(payload(e)))
	}
	p.out.Table("  ", sent)

	p.out.Line("\n%s", terminal.Bold.Of("What each sink received"))
	table := terminal.NewTable("SUBSCRIPTION", "EVENTS", "FILTER")
	for _, s := range d.Subscriptions {
		var numbers []string
		for _, e := range s.Received {
			numbers = append(numbers, number(d.numberOf(e)))
		}
		table.Row(s.Name, terminal.Cyan.Of(cmp.Or(strings.Join(numbers, ", "), "none")), describeFilters(string(s.Filters)))
	}
	p.out.Table("  ", table)
	if !keep {
		p.out.Line("\nThe bus is gone again. To try the console and the other commands: %s", terminal.Bold.Of("eventbus demo --keep"))
		return
	}
	p.out.Line("\nThe console is at %s. In another terminal:\n", terminal.Bold.Of(d.URL+"/"))
	p.out.Line("  export EVENTBUS_URL=%s", d.URL)
	p.out.Line(`  eventbus send --type com.github.star.created --data '{"action": "created"}'`)
	p.out.Line("  eventbus trace")
	p.out.Line("\nWhat the sink receives is printed here. Ctrl-C stops the bus and removes its data.")
}

// describeFilters puts a filter, or a list of them, on one line.
func describeFilters(filters string) string {
	var parts []string
	for filter := range jsonscan.Elements(filters) {
		parts = append(parts, describeFilters(filter))
	}
	for dialect, operand := range jsonscan.Members(filters) {
		switch dialect {
		case "all", "any", "not":
			return dialect + "(" + describeFilters(operand) + ")"
		case "exact", "prefix", "suffix":
			for path, text := range jsonscan.Members(operand) {
				dialect += " " + path + "=" + strings.Trim(text, `"`)
			}
			return dialect
		}
		return dialect + " " + operand
	}
	return strings.Join(parts, ", ")
}
