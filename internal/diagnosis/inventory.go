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
	// maxInventory and maxPathLength bound the memory of an inventory, which data whose keys are ids would fill.
	maxInventory  = 10_000
	maxPathLength = 200
	// maxInventoryWork is a few tenths of a second, after which further events seldom bring a new path.
	maxInventoryWork = 256 << 20
	// itemWork is what a member or an element counts on a meter, besides its bytes.
	itemWork = 100
)

// An inventory holds the paths that events have. The zero value is ready.
type inventory struct {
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

func (inv *inventory) full() bool {
	return len(inv.inOrder) == maxInventory || inv.work > maxInventoryWork
}

// add may be repeated for an event, if the meter stopped it.
func (inv *inventory) add(e event.Event, meter *cpu.Meter) {
	if inv.full() {
		return
	}
	if len(inv.inOrder) == 0 {
		inv.data.path, _ = eventpath.Parse("data") // This cannot fail.
		inv.whyNoMembers = eventpath.WhyNoMembers(e)
	}
	for a := range e.Attributes() {
		inv.work += itemWork
		inv.member(&inv.attributes, a.Name)
	}
	if data := e.Data(); data.Kind == event.JSONData {
		inv.addValue(&inv.data, jsonscan.Trim(data.Bytes), meter)
	}
}

func (inv *inventory) addValue(at *entry, value string, meter *cpu.Meter) {
	for item := range jsonscan.Items(value) {
		work := itemWork + len(item.Value)
		inv.work += work
		if inv.full() || !meter.Spend(work) {
			return
		}
		var below *entry
		if value[0] == '[' {
			below = inv.elements(at)
		} else {
			below = inv.member(at, item.Key)
		}
		if below != nil {
			inv.addValue(below, item.Value, meter)
		}
	}
}

// elements and member return the entry one step below another, or nil if it has no room.
func (inv *inventory) elements(of *entry) *entry {
	if of.elements == nil {
		of.elements = inv.newEntry(of.path.String() + "[*]")
	}
	return of.elements
}

func (inv *inventory) member(of *entry, key string) *entry {
	if known := of.members[key]; known != nil || len(key) > maxPathLength {
		return known
	}
	text := key
	if of != &inv.attributes {
		text = of.path.String() + eventpath.KeyStep(key)
	}
	added := inv.newEntry(text)
	if added != nil {
		if of.members == nil {
			of.members = map[string]*entry{}
		}
		of.members[strings.Clone(key)] = added
	}
	return added
}

func (inv *inventory) newEntry(text string) *entry {
	if inv.full() || len(text) > maxPathLength {
		return nil
	}
	path, err := eventpath.Parse(text)
	if err != nil {
		return nil // No filter could name it either.
	}
	added := &entry{path: path}
	inv.inOrder = append(inv.inOrder, added)
	return added
}

// mayHave reports whether an event had the path's keys, or may have had them after the inventory was full.
func (inv *inventory) mayHave(path eventpath.Path) bool {
	keys := keysOf(path)
	return inv.full() || slices.ContainsFunc(inv.inOrder, func(e *entry) bool { return slices.Equal(keysOf(e.path), keys) })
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
func (inv *inventory) remedy(missing eventpath.Path, meter *cpu.Meter) string {
	if len(missing.Steps()) > 0 && inv.data.members == nil && inv.data.elements == nil && inv.whyNoMembers != "" {
		return "; " + inv.whyNoMembers
	}
	nearest := inv.nearest(missing, meter).String()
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
func (inv *inventory) nearest(missing eventpath.Path, meter *cpu.Meter) (best eventpath.Path) {
	wanted := keysOf(missing)
	bestResemblance, bestDistance := unrelated, 0
	for _, e := range inv.inOrder {
		if !meter.Spend(len(missing.String()) * len(e.path.String())) {
			break
		}
		k := resemblanceOf(wanted, keysOf(e.path))
		if k == unrelated || k > bestResemblance {
			continue
		}
		distance := levenshtein.ComputeDistance(missing.String(), e.path.String())
		if cmp.Or(cmp.Compare(k, bestResemblance), cmp.Compare(distance, bestDistance)) < 0 {
			best, bestResemblance, bestDistance = e.path, k, distance
		}
	}
	return best
}

// A resemblance is how a path that events have relates to one that they lack. The lesser is the likelier to be meant.
type resemblance int

// The examples are for data.order.total.
const (
	sameKeys  resemblance = iota // data.order[*].total, data.Order.Total
	wrapped                      // data.payload.order.total
	misspelt                     // data.orders.total
	moved                        // data.total
	sibling                      // data.order.amount
	ancestor                     // data.order
	unrelated                    // data.customer.name
)

func resemblanceOf(wanted, found []string) resemblance {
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
