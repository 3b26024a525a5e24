package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// The marks in front of results. Each differs in shape too, for output without colour.
var (
	markGood    = terminal.Green.Of("✓")
	markBad     = terminal.Red.Of("✗")
	markWaiting = terminal.Yellow.Of("…")
	markNeutral = terminal.Dim.Of("-")
)

// number groups the digits of n in threes.
func number[N ~int | ~int64 | ~uint64](n N) string {
	digits := strconv.FormatUint(uint64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// counted returns "1 event" or "2 events".
func counted[N ~int | ~int64 | ~uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// alarming returns n in a style that catches the eye, unless it is 0.
func alarming(n uint64, style terminal.Style) terminal.Text {
	if n == 0 {
		style = terminal.Dim
	}
	return style.Of(number(n))
}

func formatSize(bytes int64) string {
	amount, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if amount >= 1024 {
			amount, unit = amount/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", amount), ".0") + " " + unit
}

// clock returns a local time, with its date unless that is today.
func clock(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04:05.000")
	}
	return t.Format(time.DateTime)
}

// relative returns "5m ago" or "in 30s".
func relative(t time.Time) string {
	distance := time.Until(t).Abs()
	unit := time.Second
	for _, larger := range []time.Duration{time.Minute, time.Hour, 24 * time.Hour} {
		if distance >= 2*larger {
			unit = larger
		}
	}
	switch rounded := subscription.Duration(distance.Round(unit)); {
	case rounded == 0:
		return "now"
	case time.Until(t) > 0:
		return "in " + rounded.String()
	default:
		return rounded.String() + " ago"
	}
}

// commaList writes names with commas between them.
func commaList[T ~string](names []T) terminal.Text {
	return terminal.Escape(strings.Join(resource.Names(names), ", "))
}

// headline names an event by its three required attributes, and by its tenant if it has one.
func headline(e event.Event) terminal.Text {
	text := terminal.Format("%s  %s %s  %s %s",
		terminal.Bold.Of(e.Type()), terminal.Dim.Of("id"), e.ID(), terminal.Dim.Of("source"), e.Source())
	if name := tenant.Of(e); name != "" {
		text += terminal.Format("  %s %s", terminal.Dim.Of("tenant"), name)
	}
	return text
}

// payload returns an event's data on one line.
func payload(e event.Event) string {
	data := e.Data()
	var compact bytes.Buffer
	switch {
	case data.Kind == event.BinaryData:
		return "(" + counted(len(data.Bytes), "byte") + " of binary data)"
	case data.Kind == event.JSONData && json.Compact(&compact, []byte(data.Bytes)) == nil:
		return compact.String()
	}
	return data.Bytes
}

// printEvent prints an event after a lead: in full, or as a headline and as much of the data as fits a line.
func (p *program) printEvent(lead terminal.Text, e event.Event, full bool) {
	p.out.Line("%s  %s", lead, headline(e))
	if full {
		p.printEventJSON("  ", e)
	} else if data := payload(e); data != "" {
		p.out.Fit("  %s", data)
	}
}

// printStored is printEvent for an event of a log. A system event has a sentence for people, which says more than the start
// of its data.
func (p *program) printStored(bus string, lead terminal.Text, e event.Event, full bool) {
	if bus != resource.SystemBus || full {
		p.printEvent(lead, e, full)
		return
	}
	p.out.Line("%s  %s", lead, headline(e))
	p.out.Fit("  %s", cmp.Or(gjson.Get(e.Data().Bytes, "summary").Str, payload(e)))
}

func (p *program) printEventJSON(indent terminal.Text, e event.Event) {
	p.printIndented(indent, e.AppendJSON(nil))
}

// printIndented prints valid JSON with a line for each member.
func (p *program) printIndented(indent terminal.Text, valid []byte) {
	var indented bytes.Buffer
	if json.Indent(&indented, valid, "", "  ") == nil {
		p.out.Block(indent, indented.String())
	}
}

// answer says how an attempt ended. Only a webhook that answers gives a status: a worker and a NATS server never do.
func answer(a resource.Attempt) terminal.Text {
	switch {
	case a.Outcome == resource.Dropped:
		return terminal.Dim.Of("dropped")
	case a.Outcome == resource.Delivered && a.Status == 0:
		return terminal.Green.Of("ack")
	case a.Outcome == resource.Delivered:
		return terminal.Green.Of(a.Status)
	case a.Status == 0:
		return terminal.Red.Of("failed")
	}
	return terminal.Red.Of(a.Status)
}

func took(a resource.Attempt) string {
	if a.DurationMS >= 1000 {
		return fmt.Sprintf("%.1f s", a.DurationMS/1000)
	}
	return fmt.Sprintf("%.1f ms", a.DurationMS)
}

// remark returns what went wrong with an attempt, and what the sink said.
func remark(a resource.Attempt) terminal.Text {
	excerpt := oneLine(a.Excerpt)
	if a.Error == "" || excerpt == "" {
		return terminal.Escape(a.Error) + excerpt
	}
	return terminal.Format("%s: %s", a.Error, excerpt)
}

// oneLine is for a text with a sink's answer, which may be a page of HTML. -o json has all that was kept.
func oneLine(text string) terminal.Text {
	const width = 120
	return terminal.Escape(strings.Join(strings.Fields(text), " ")).Clip(width)
}

// destination says where a subscription's events go.
func destination(s subscription.Subscription) terminal.Text {
	switch {
	case s.Protocol == subscription.ProtocolPull:
		return terminal.Dim.Of("(pull)")
	case s.Protocol == subscription.ProtocolNATS:
		return terminal.Format("%s, subject %s", s.Sink, s.ProtocolSettings.Subject)
	case s.Reply != nil:
		return terminal.Format("%s, with replies to bus %s", s.Sink, s.Reply.Bus)
	}
	return terminal.Escape(s.Sink)
}

// details are the labelled rows that describe one resource.
type details struct{ terminal.Table }

// row adds a row if it is to be shown.
func (d *details) row(shown bool, label, format string, args ...any) {
	if shown {
		d.Row(terminal.Dim.Of(label), terminal.Format(format, args...))
	}
}

// A tenantTable has a column for the tenant after the first, unless none of its rows would fill that.
type tenantTable struct {
	*terminal.Table
	hasTenants bool
}

func newTenantTable(hasTenants bool, headings ...string) tenantTable {
	if hasTenants {
		headings = slices.Insert(slices.Clone(headings), 1, "TENANT")
	}
	return tenantTable{terminal.NewTable(headings...), hasTenants}
}

func (t tenantTable) row(tenant string, cells ...any) {
	if t.hasTenants {
		cells = slices.Insert(cells, 1, any(cell(tenant)))
	}
	t.Row(cells...)
}

// cellWidth keeps one long id from widening a whole column. -o json has all of it.
const cellWidth = 40

func cell(text string) terminal.Text {
	if text == "" {
		return markNeutral
	}
	return terminal.Escape(text).Clip(cellWidth)
}

func stamp(t time.Time, position resource.Position) terminal.Text {
	return terminal.Dim.Of(clock(t)) + "  " + terminal.Cyan.Of(position)
}

func countedBuses(n int) string {
	if n == 1 {
		return "1 bus"
	}
	return number(n) + " buses"
}

func outcomeLook(outcome resource.Outcome) (terminal.Text, terminal.Style) {
	switch outcome {
	case resource.Delivered, resource.Settled:
		return markGood, terminal.Green
	case resource.Pending, resource.Retrying, resource.Delayed:
		return markWaiting, terminal.Yellow
	case resource.DeadLettered, resource.Failed:
		return markBad, terminal.Red
	}
	return markNeutral, terminal.Dim
}
