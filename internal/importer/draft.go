package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxNotes bounds the warnings about one definition, and its errors, so that a hopeless file gets a short report.
const maxNotes = 20

// A draft is one definition on its way to being a subscription.
type draft struct {
	root    node
	options Options
	out     output

	// name is the definition's own, which may not be valid here.
	name string
	// scope tells it from another of that name, as a namespace does.
	scope string
	// bus names the bus or broker that it read, if the definition says.
	bus string
	// stream identifies that bus or broker, since several may have one name. It is empty if that is not known.
	stream   string
	disabled bool
	// replies is set if what its sink answers goes back to its bus.
	replies bool
	// skipped is set if no subscription could stand for it.
	skipped bool

	warnings, errors []*input.Error
}

// note appends a message about a part of the definition, unless there are too many. It gives the message its place.
func (d *draft) note(notes *[]*input.Error, at node, e input.Error) {
	switch {
	case len(*notes) > maxNotes:
		return
	case len(*notes) == maxNotes:
		at, e = d.root, input.Error{Detail: "there is more, which is not listed"}
	}
	e.File, e.Line, e.Pointer = at.value.File, at.value.Line(at.pointer), strings.TrimPrefix(at.pointer, d.root.pointer)
	*notes = append(*notes, &e)
}

// warn notes what is not carried over, or behaves in another way here.
func (d *draft) warn(at node, format string, args ...any) {
	d.note(&d.warnings, at, input.Error{Detail: fmt.Sprintf(format, args...)})
}

// fail leaves the definition out.
func (d *draft) fail(at node, format string, args ...any) {
	d.note(&d.errors, at, input.Error{Detail: fmt.Sprintf(format, args...)})
}

// skip leaves out what is valid where it comes from, and is no subscription.
func (d *draft) skip(at node, format string, args ...any) {
	d.skipped = true
	d.warn(at, "left out: "+format, args...)
}

// narrowingFields lists the fields, of any vendor, without which a sink receives more: more events, or more of each.
var narrowingFields = []string{"filter", "filters", "source", "types", "EventPattern", "attributes", "disable", "State", "transformer", "pipeline", "template"}

// fields checks that n is absent or an object, and reports its fields beyond those known.
func (d *draft) fields(n node, known ...string) {
	if n.present() && !n.isObject() {
		d.fail(n, "expected an object with fields such as %s", known[0])
	}
	seen := make([]bool, len(known))
	for key, member := range n.members() {
		i := slices.IndexFunc(known, func(name string) bool { return sameField(key, name) })
		_, mightNarrow := suggest.Nearest(key, narrowingFields)
		switch {
		case i >= 0 && seen[i]:
			d.fail(member, "the field is given twice; remove one")
		case i >= 0:
			seen[i] = true
		case member.empty():
		case mightNarrow:
			d.fail(member, "the field is unknown here, and may be meant to limit what the sink gets; %s", suggest.Remedy(key, known, "move or remove it"))
		default:
			d.warn(member, "the field is unknown, and is not carried over; %s", suggest.Remedy(key, known, "check whether it matters"))
		}
	}
}

// text returns the content of a field that is absent or a scalar.
func (d *draft) text(n node) string {
	if n.isObject() || n.isList() {
		d.fail(n, "expected a text")
	}
	return n.text()
}

// flag returns the value of a field that is absent or a Boolean.
func (d *draft) flag(n node) bool {
	set, err := strconv.ParseBool(n.text())
	if n.present() && err != nil {
		d.fail(n, "expected true or false")
	}
	return set
}

// count returns the value of a field that is a whole number of that many bits, which protobuf's JSON may put in quotes.
func (d *draft) count(n node, bits int) (count int64, ok bool) {
	parsed, err := strconv.ParseUint(n.digits(), 10, bits)
	if n.present() && err != nil {
		d.fail(n, "expected a whole number from 0 to %d", uint64(1)<<bits-1)
	}
	return int64(parsed), err == nil
}

// set makes a change to the subscription, unless the bus would refuse it. It is for settings, which the subscription
// can do without, and never for what selects or reshapes events.
func (d *draft) set(from node, change func(*output)) {
	var alone output
	change(&alone)
	if _, _, err := alone.compile(); err != nil {
		d.warn(from, "not carried over: %s", asInputError(faults(err)[0]).Detail)
		return
	}
	change(&d.out)
}

func (d *draft) setSink(from node) {
	d.set(from, func(o *output) { o.Sink = from.text() })
}

func (d *draft) setDescription(from node) {
	description := d.text(from)
	d.set(from, func(o *output) { o.Description = description })
}

// convertedField is the start of a pointer into a part. What follows it is the same in the original.
var convertedField = regexp.MustCompile(`^(/filters/0)?/[^/]*`)

// check leaves the definition out unless part, a subscription of nothing but what was made from one field, compiles.
// The expression, if there is one, is shown with a caret.
func (d *draft) check(from node, part output, expression string) bool {
	_, _, err := part.compile()
	if err == nil {
		return true
	}
	for _, each := range faults(err) {
		fault := asInputError(each)
		at := from
		at.pointer += convertedField.ReplaceAllString(fault.Pointer, "")
		d.note(&d.errors, at, input.Error{Detail: fault.Detail, Text: expression, Caret: fault.Column})
	}
	return false
}

func asInputError(err error) *event.InputError {
	if fault, ok := errors.AsType[*event.InputError](err); ok {
		return fault
	}
	return &event.InputError{Detail: err.Error()}
}

// finish compiles the whole subscription, which has its name and its bus by now.
func (d *draft) finish() Result {
	if d.disabled && !d.options.Disabled && !d.skipped && d.errors == nil {
		d.warnings = nil
		d.skip(d.root, "it is disabled, and a new subscription delivers at once; --disabled converts it too")
	}
	d.out.Sink = cmp.Or(d.out.Sink, strings.ReplaceAll(d.options.Sink, namePlaceholder, d.out.Name))
	r := Result{Name: d.out.Name, Bus: d.out.Bus, HasSink: d.out.Sink != "", Disabled: d.disabled}
	if !d.skipped && d.errors == nil {
		r.Subscription = d.compile()
	}
	r.Errors = d.labelled(d.errors)
	if r.Errors == nil {
		r.Warnings = d.labelled(d.warnings)
	}
	return r
}

func (d *draft) compile() []byte {
	text, warnings, err := d.out.compile()
	if err != nil {
		for _, fault := range faults(err) {
			d.fail(d.root, "as a subscription: %v", fault)
		}
	}
	for _, w := range warnings {
		d.warn(d.root, "as a subscription: %s: %s", w.Pointer, w.Detail)
	}
	return text
}

// labelled puts the definition's name between the place of each note and its field.
func (d *draft) labelled(notes []*input.Error) []*input.Error {
	for _, e := range notes {
		parts := slices.DeleteFunc([]string{d.name, e.Pointer, e.Detail}, func(part string) bool { return part == "" })
		e.Pointer, e.Detail = "", strings.Join(parts, ": ")
	}
	return notes
}
