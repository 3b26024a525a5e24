package typecatalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/eventtype"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A type is listed if it is among the last maxSeen of its bus, and was seen within seenFor.
const (
	maxSeen = 1000
	seenFor = 30 * 24 * time.Hour
)

// A Sighting is the last event of a type. The log has the event itself, for as long as its retention allows.
type Sighting struct {
	Time     time.Time         `json:"time"`
	Position resource.Position `json:"position"`
}

// sightings are by type.
type sightings map[string]Sighting

func (s sightings) add(eventType string, sighting Sighting) {
	if sighting.Time.After(s[eventType].Time) {
		s[eventType] = sighting
	}
}

// seen has the types that this replica has accepted. It forgets a whole generation at a time, so that a producer whose
// every event has a new type costs no more than a map's insertion.
type seen struct {
	mu sync.Mutex
	// The values are pointers because assigning to a map also replaces the key, which would then hold on to its event.
	current, previous map[string]*Sighting
	unsaved           bool
}

// Saw notes events that have been stored.
func (b *Bus) Saw(items []store.Item, receipts []resource.Receipt, now time.Time) {
	s := &b.seen
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, item := range items {
		eventType := item.Event.Type()
		if receipts[i].Duplicate || len(eventType) > eventtype.MaxName {
			continue
		}
		sighting := s.current[eventType]
		if sighting == nil {
			sighting = s.insert(eventType)
		}
		*sighting, s.unsaved = Sighting{now, receipts[i].Position}, true
	}
}

// insert needs the lock.
func (s *seen) insert(eventType string) *Sighting {
	if s.current == nil || len(s.current) == maxSeen {
		s.current, s.previous = map[string]*Sighting{}, s.current
	}
	sighting := &Sighting{}
	s.current[strings.Clone(eventType)] = sighting
	return sighting
}

// recent returns a copy of what is to be listed.
func (s *seen) recent(now time.Time) sightings {
	all := sightings{}
	s.mu.Lock()
	for _, generation := range []map[string]*Sighting{s.previous, s.current} {
		for eventType, sighting := range generation {
			all[eventType] = *sighting
		}
	}
	s.mu.Unlock()
	all.trim(now)
	return all
}

// setUnsaved returns what it replaces.
func (s *seen) setUnsaved(unsaved bool) (was bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, s.unsaved = s.unsaved, unsaved
	return was
}

// trim drops the types that are too old or too many.
func (s sightings) trim(now time.Time) {
	newestFirst := slices.SortedFunc(maps.Keys(s), func(a, b string) int {
		return cmp.Or(s[b].Time.Compare(s[a].Time), cmp.Compare(s[b].Position, s[a].Position))
	})
	for i, eventType := range newestFirst {
		if i >= maxSeen || now.Sub(s[eventType].Time) > seenFor {
			delete(s, eventType)
		}
	}
}
