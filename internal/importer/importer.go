// Package importer converts the definitions of other systems to subscriptions: Knative Triggers, Vanus subscriptions
// and EventBridge rules, with a file for each.
//
// A setting that has no place here is dropped with a note. A filter is never dropped, in whole or in part, because the
// subscription would then receive more than its original: the whole definition is left out instead.
package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/input"
)

// maxDefinitions bounds one import. All are held until the end, when their names are made distinct.
const maxDefinitions = 10_000

// Options supply what the definitions lack.
type Options struct {
	// Sink is for the definitions that have no HTTP sink. In it, {name} stands for the subscription's name.
	Sink string
	// Bus replaces the bus or broker that each definition names.
	Bus string
	// Disabled has disabled definitions converted too.
	Disabled bool
}

const namePlaceholder = "{name}"

// A Result is what became of one definition.
type Result struct {
	Name, Bus string
	// Subscription is compact, and known to compile. It is nil if the definition is left out.
	Subscription json.RawMessage
	HasSink      bool
	// Disabled is set if the definition was disabled in the system that it comes from.
	Disabled bool
	// Warnings say what was not carried over, or behaves in another way here.
	Warnings []*input.Error
	// Errors say why it could not be converted.
	Errors []*input.Error
}

// An Importer gathers definitions from any number of files.
type Importer struct {
	options Options
	drafts  []*draft
}

// New returns an Importer, or says which option a subscription could not hold.
func New(options Options) (*Importer, error) {
	sample := output{Bus: options.Bus, Sink: strings.ReplaceAll(options.Sink, namePlaceholder, "name")}
	if _, _, err := sample.compile(); err != nil {
		return nil, faults(err)[0]
	}
	return &Importer{options: options}, nil
}

// A vendor is one format.
type vendor struct {
	// holds says, for messages, what a file in this format holds.
	holds      string
	recognizes func(node) bool
	read       func(*Importer, node)
}

var vendors = []vendor{
	{"Knative resources", isKnative, (*Importer).readKnative},
	{"EventBridge rules", isEventBridge, (*Importer).readEventBridge},
	{"Vanus subscriptions", isVanus, (*Importer).readVanus},
}

func vendorOf(n node) (vendor, bool) {
	i := slices.IndexFunc(vendors, func(v vendor) bool { return v.recognizes(n) })
	if i < 0 {
		return vendor{}, false
	}
	return vendors[i], true
}

// Recognize says what v holds, such as "EventBridge rules", if that is plainly another system's.
func Recognize(v input.Value) (holds string, ok bool) {
	found, ok := vendorOf(rootOf(v))
	return found.holds, ok
}

// Add reads one value of a file, which is a definition or a list of them. The error, an *input.Error, says that the
// value is of no known format or passes the limit. A fault within a definition is in its Result.
func (im *Importer) Add(v input.Value) error {
	n := rootOf(v)
	switch found, ok := vendorOf(n); {
	case ok:
		found.read(im, n)
	case n.hasAny("apiVersion"):
		im.readKnative(n)
	case n.hasAny("bus", "protocolsettings", "sinkcredential", "signingsecrets", "labels", "delivery", "start", "version", "status"):
		return v.At("", 0, "this is a subscription of this bus already; give it to `eventbus apply` as it is")
	case n.hasAny("sink", "filters"):
		// The plainest of Vanus's subscriptions have no field that ours lack.
		im.readVanusSubscription(n)
		im.drafts[len(im.drafts)-1].warn(n, "it is read as Vanus's; if it was written for this bus, apply it as it is")
	default:
		return v.At("", 0, "expected a Knative Trigger, a Vanus subscription, or rules as `aws events list-rules` prints them")
	}
	if len(im.drafts) > maxDefinitions {
		return v.At("", 0, fmt.Sprintf("there are more than %d definitions, which is the limit; import them in parts", maxDefinitions))
	}
	return nil
}

// each converts the definitions in a list, and stops just past the limit.
func (im *Importer) each(list node, read func(*Importer, node)) {
	if !list.isList() {
		im.begin(list).fail(list, "expected a list")
	}
	for n := range list.elements() {
		if len(im.drafts) > maxDefinitions {
			return
		}
		read(im, n)
	}
}

func (im *Importer) begin(n node) *draft {
	d := &draft{root: n, options: im.options}
	im.drafts = append(im.drafts, d)
	return d
}

// Results ends the import, and returns the definitions in the order in which they were added.
func (im *Importer) Results() []Result {
	assignNames(im.drafts)
	assignBuses(im.drafts, im.options.Bus)
	results := make([]Result, len(im.drafts))
	for i, d := range im.drafts {
		results[i] = d.finish()
	}
	return results
}

// faults returns the errors that err joins, or err alone.
func faults(err error) []error {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		return joined.Unwrap()
	}
	return []error{err}
}
