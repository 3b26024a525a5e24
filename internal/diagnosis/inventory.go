package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxCatalogued and maxPathLength bound the memory of a catalogue, which data whose keys are ids would fill.
	maxCatalogued = 10_000
	maxPathLength = 200
	// maxCatalogueWork is a few tenths of a second, after which further events seldom bring a new path.
	maxCatalogueWork = 256 << 20
	// itemWork is what a member or an element counts on a meter, besides its bytes.
	itemWork = 100
)

// A catalogue holds the paths that events have. The zero value is ready.
type catalogue struct {
	attributes, data entry
	inOrder          []*entry
	work             int
	// whyNoMembers is about the newest event, if its data has no members.
	whyNoMembers string
}

// An entry is one path, with those that go on from it.
type entry struct {
	path     eventpath.Path
	members  map[string]*entry
	elements *entry
}

func (c *catalogue) full() bool { return len(c.inOrder) == maxCatalogued || c.work > maxCatalogueWork }

// add may be repeated for an event, if the meter stopped it.
func (c *catalogue) add(e event.Event, meter *cpu.Meter) {
	if c.full() {
		return
	}
	if len(c.inOrder) == 0 {
		c.data.path, _ = eventpath.Parse("data") // This cannot fail.
		c.whyNoMembers = eventpath.WhyNoMembers(e)
	}
	for a := range e.Attributes() {
		c.work += itemWork
		c.member(&c.attributes, a.Name)
	}
	if data := e.Data(); data.Kind == event.JSONData {
		c.addValue(&c.data, jsonscan.Trim(data.Bytes), meter)
	}
}

func (c *catalogue) addValue(at *entry, value string, meter *cpu.Meter) {
	for item := range jsonscan.Items(value) {
		work := itemWork + len(item.Value)
		c.work += work
		if c.full() || !meter.Spend(work) {
			return
		}
		var below *entry
		if value[0] == '[' {
			below = c.elements(at)
		} else {
			below = c.member(at, item.Key)
		}
		if below != nil {
			c.addValue(below, item.Value, meter)
		}
	}
}

// elements and member return the entry one step below another, or nil if it has no room.
func (c *catalogue) elements(of *entry) *entry {
	if of.elements == nil {
		of.elements = c.newEntry(of.path.String() + "[*]")
	}
	return of.elements
}

func (c *catalogue) member(of *entry, key string) *entry {
	if known := of.members[key]; known != nil || len(key) > maxPathLength {
		return known
	}
	text := key
	if of != &c.attributes {
		text = of.path.String() + eventpath.KeyStep(key)
	}
	added := c.newEntry(text)
	if added != nil {
		if of.members == nil {
			of.members = map[string]*entry{}
		}
		of.members[strings.Clone(key)] = added
	}
	return added
}

func (c *catalogue) newEntry(text string) *entry {
	if c.full() || len(text) > maxPathLength {
		return nil
	}
	path, err := eventpath.Parse(text)
	if err != nil {
		return nil // No filter could name it either.
	}
	added := &entry{path: path}
	c.inOrder = append(c.inOrder, added)
	return added
}

// mayHave reports whether an event had the path's keys, or may have had them after the catalogue was full.
func (c *catalogue) mayHave(path eventpath.Path) bool {
	keys := keysOf(path)
	return c.full() || slices.ContainsFunc(c.inOrder, func(e *entry) bool { return slices.Equal(keysOf(e.path), keys) })
}

// keysOf returns an attribute's name, or "data" and the keys below it. It leaves out the steps into arrays.
func keysOf(path eventpath.Path) []string {
	if name, ok := path.Attribute(); ok {
		return []string{name}
	}
	keys := []string{"data"}
	for _, step := range path.Steps() {
		if step.Kind == eventpath.Key {
			keys = append(keys, step.Key)
		}
	}
	return keys
}

// remedy ends the sentence that says that no event has a path.
func (c *catalogue) remedy(missing eventpath.Path, meter *cpu.Meter) string {
	if len(missing.Steps()) > 0 && c.data.members == nil && c.data.elements == nil && c.whyNoMembers != "" {
		return "; " + c.whyNoMembers
	}
	nearest := c.nearest(missing, meter).String()
	if missing.IsFlat() {
		nearest = strings.ReplaceAll(nearest, "[*]", "")
	}
	switch {
	case nearest == "":
		return ""
	case nearest != missing.String():
		return "; the nearest path in use is " + nearest
	case missing.IsFlat():
		return ", other than as an object or an empty array"
	}
	return ", other than as null"
}

// nearest returns the path that was most likely meant, or the zero Path if none has anything to do with the missing one.
func (c *catalogue) nearest(missing eventpath.Path, meter *cpu.Meter) (best eventpath.Path) {
	wanted := keysOf(missing)
	bestKinship, bestDistance := unrelated, 0
	for _, e := range c.inOrder {
		if !meter.Spend(len(missing.String()) * len(e.path.String())) {
			break
		}
		k := kinshipOf(wanted, keysOf(e.path))
		if k == unrelated || k > bestKinship {
			continue
		}
		distance := levenshtein.ComputeDistance(missing.String(), e.path.String())
		if cmp.Or(cmp.Compare(k, bestKinship), cmp.Compare(distance, bestDistance)) < 0 {
			best, bestKinship, bestDistance = e.path, k, distance
		}
	}
	return best
}

// A kinship is how a path that events have relates to one that they lack. The lesser is the likelier to be meant.
type kinship int

// The examples are for data.order.total.
const (
	sameKeys  kinship = iota // data.order[*].total, data.Order.Total
	wrapped                  // data.payload.order.total
	misspelt                 // data.orders.total
	moved                    // data.total
	sibling                  // data.order.amount
	ancestor                 // data.order
	unrelated                // data.customer.name
)

func kinshipOf(wanted, found []string) kinship {
	last := len(wanted) - 1
	sameEnd := strings.EqualFold(wanted[last], found[len(found)-1])
	switch {
	case strings.EqualFold(strings.Join(wanted, "."), strings.Join(found, ".")):
		return sameKeys
	case sameEnd && isSubsequence(wanted, found):
		return wrapped
	case slices.EqualFunc(wanted, found, isNear):
		return misspelt
	case sameEnd:
		return moved
	case last > 0 && len(found) == len(wanted) && slices.Equal(wanted[:last], found[:last]):
		return sibling
	case len(found) > 1 && len(found) < len(wanted) && slices.Equal(wanted[:len(found)], found):
		return ancestor
	}
	return unrelated
}

func isNear(word, name string) bool {
	if word == name {
		return true
	}
	_, near := suggest.Nearest(word, []string{name})
	return near
}

func isSubsequence(some, all []string) bool {
	for _, key := range all {
		if len(some) > 0 && strings.EqualFold(some[0], key) {
			some = some[1:]
		}
	}
	return len(some) == 0
}
