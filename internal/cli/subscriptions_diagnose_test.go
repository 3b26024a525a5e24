package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
)

func TestDiagnose(t *testing.T) {
	sh, bus := online(t)
	bus.Subscribe(`{"name": "large", "filter": {"sql92": "data.total > 8 OR data.totl > 8"}, "sink": "` + apptest.NewSink(t).URL + `"}`)
	sh.ok("subscriptions", "diagnose", "large").says("large on bus default is active", "the bus default has no events")
	sh.pipe(orders(10)+`{"id": "x", "source": "/s", "type": "t", "data": {"total": "1,250\u001b[2J"}}`, "send", "-").exits(0)

	sh.ok("subscriptions", "diagnose", "large").
		says("it matches 2 of the newest 11 events", "9 data.total > 8 /filters/0/sql92", `data.total is "1,250`, "has data.totl; the nearest path in use is data.total").
		omits("\x1b")
	sh.ok("subscriptions", "diagnose", "large", "--last", "1").says("it matches none of the newest 1 event")
	got := decoded[diagnosed](sh.ok("subscriptions", "diagnose", "large", "-o", "json"))[0]
	if got.Status.ID != "large" || got.Scanned != 11 || len(got.Reasons) != 2 {
		t.Errorf("got %+v", got)
	}
	sh.start("subscriptions", "diagnose", "larg").exits(1).says(`"large"`)
	sh.start("subscriptions", "diagnose", "large", "--last", "0").exits(2).says("from 1 to 100,000")
}

func TestStatusShowsFilterErrors(t *testing.T) {
	var out bytes.Buffer
	p := &program{out: terminal.NewPrinter(&out, func(string) string { return "" })}
	last := resource.FilterError{Position: resource.At(7, 0), Detail: "data.total is no number"}
	status := resource.Status{ID: "a", State: resource.Active, FilterErrors: &resource.FilterErrors{Count: 1200, Last: last}}
	p.printStatus(status, 0)
	p.printSubscriptions([]listed{{Status: status}})
	for _, want := range []string{"1,200; the last, at " + last.Position.String() + ": data.total is no number", "active, filter errors"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in\n%s", want, &out)
		}
	}
}

func TestADryRunOfApplyBacktestsAChange(t *testing.T) {
	sh, _ := online(t)
	common := "name: a\nsink: " + apptest.NewSink(t).URL + "\n"
	sh.pipe(common+"source: /shop\nfilter: {sql: data.total <= 5}\ntransformer: {template: {sum: <$.data.total>}}", "apply", "-f", "-").exits(0)
	dryRun := func(fields string, flags ...string) *job {
		return sh.pipe(common+fields, append([]string{"apply", "-f", "-", "--dry-run"}, flags...)...).exits(0)
	}
	dryRun("").says("no events to try this on")
	sh.pipe(orders(10), "send", "-").exits(0)

	dryRun("filter: {sql: data.total > 2}").
		says("on the newest 10 events: 5 gained, 2 lost, 3 reshaped", "data.total is 2, which is not greater than 2", "data.sum would be removed")
	dryRun("filter: {sql: data.totl > 2}").says("0 gained, 5 lost", "stdin:3", "the nearest path in use is data.total")
	dryRun("", "--last", "2").says("on the newest 2 events: 2 gained")
	dryRun("", "--last", "0").omits("gained")
	dryRun("source: /shop\nfilter: {sql: data.total <= 5}\ntransformer: {template: {sum: <$.data.total>}}\ndelivery: {timeout: 1s}").says("would be updated").omits("gained")
	if steps := decoded[[]step](dryRun("", "-o", "json"))[0]; steps[0].Backtest.Gained.Count != 5 {
		t.Errorf("got %+v", steps[0].Backtest)
	}
	sh.pipe(common, "apply", "-f", "-", "--last", "5").exits(2).says("add --dry-run")
	sh.pipe(common, "apply", "-f", "-").exits(0).omits("gained")
}
