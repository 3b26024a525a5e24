package filterindex

import (
	"cmp"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// Verdicts is what an index made of an event. A search appends to its lists, in any order.
type Verdicts[K comparable] struct {
	Matched []K
	// Undecided has the filters that passed their allowance.
	Undecided []K
	Problems  []Problem[K]
}

// A Problem is the expr.Context.Problem of one filter. It may point into the event.
type Problem[K comparable] struct {
	Key   K
	Fault expr.Fault
}

// A search is the scratch space of one Match.
type search[K comparable] struct {
	context expr.Context
	reader  eventpath.Reader
	found   Verdicts[K]
	filters filterFund[K]
	// Folding the case of a text costs more than all else, and must not use up the work of the other lookups.
	lookups, foldedLookups fund
	// keys is a stack of the folded texts that are being looked up.
	keys []byte
	// What can be reached twice is noted here the first time.
	entries seen[*entry[K]]
	buckets seen[*bucket[K]]
	// reports says that the caller wants the problems.
	reports  bool
	suspects []suspect[K]
}

// Match appends the key of each filter that matches e, once, in any order.
func (x *Index[K]) Match(e event.Event, dst []K) []K {
	found := Verdicts[K]{Matched: dst}
	x.search(e, &found, nil, unlimited, false)
	return found.Matched
}

// Try is Match with a bound on the work, and also finds problems. A filter gets more than tinyWork only if patient is
// nil, or says so.
func (x *Index[K]) Try(e event.Event, found *Verdicts[K], patient func(K) bool) {
	x.search(e, found, patient, workFor(len(e.Record())), true)
}

func (x *Index[K]) search(e event.Event, found *Verdicts[K], patient func(K) bool, work int64, reports bool) {
	const maxKeptKeys = 4 << 10
	searches := &cmp.Or(x.lender, x).searches
	s, _ := searches.Get().(*search[K])
	if s == nil {
		s = new(search[K])
	}
	s.start(e, &x.paths, work)
	s.found, s.filters.patient, s.reports = *found, patient, reports

	x.mu.RLock()
	s.visit(&x.root)
	if len(s.suspects) > 0 {
		s.sampleSuspects()
	}
	x.mu.RUnlock()

	*found = s.found
	s.found, s.filters.patient, s.filters.entry = Verdicts[K]{}, nil, nil
	if cap(s.keys) > maxKeptKeys {
		s.keys = nil
	}
	s.entries.reset()
	s.buckets.reset()
	searches.Put(s)
}

func (s *search[K]) start(e event.Event, paths *eventpath.Set, work int64) {
	// Finding an attribute passes over those before it. Their size stands for their number, which has a limit.
	const attributeBytes, maxAttributeWork = 8, 500
	data := e.Data()
	s.context.Event, s.context.Reader = e, &s.reader
	s.context.AttributeWork = min((len(e.Record())-len(data.Bytes))/attributeBytes, maxAttributeWork)
	s.reader.Reset(paths, data)
	s.reader.Limit(work)
	s.lookups.left, s.foldedLookups.left, s.filters.left, s.filters.each = work, work, work, work/filterShare
}

func (s *search[K]) visit(b *bucket[K]) {
	for i := range b.members {
		e := b.members[i].entry
		if len(e.places) > 1 && !s.entries.add(e) {
			continue
		}
		holds := s.holds(e)
		if s.context.Meter.Stopped() {
			s.found.Undecided = append(s.found.Undecided, e.key)
			continue
		}
		if holds {
			s.found.Matched = append(s.found.Matched, e.key)
		}
		if s.context.Problem.Kind != 0 && s.reports {
			s.found.Problems = append(s.found.Problems, Problem[K]{e.key, s.context.Problem})
		}
	}
	if b.below != nil {
		s.descend(b.below)
	}
}

// holds evaluates a filter. The context then has its problem, and says whether it ran out of work.
func (s *search[K]) holds(e *entry[K]) bool {
	s.filters.entry, s.filters.borrowed = e, 0
	s.context.Paths, s.context.Meter = e.paths, cpu.NewMeter(tinyWork, &s.filters)
	s.context.Problem.Kind = 0
	return s.context.Holds(e.filter)
}

// descend goes by the level's paths or by the event's, whichever are fewer.
func (s *search[K]) descend(l *level[K]) {
	if len(l.fields) <= fewFields || len(l.fields) <= fewFields+len(s.reader.Found()) || !s.reader.Complete() {
		for _, f := range l.fields {
			s.read(f)
		}
		return
	}
	for a := range s.context.Event.Attributes() {
		if f := l.byPath[a.Name]; f != nil {
			s.readOne(f, expr.FromAttribute(a.Value, a.Type, true))
		}
	}
	for _, path := range s.reader.Found() {
		if f := l.byPath[path.Key()]; f != nil {
			s.read(f)
		}
	}
}

// read looks up the values of a field.
func (s *search[K]) read(f *field[K]) {
	switch _, isAttribute := f.path.Attribute(); {
	case isAttribute:
		if v := expr.FromAttribute(f.path.ReadAttribute(s.context.Event)); v.Kind != expr.Missing {
			s.readOne(f, v)
		}
	case !s.reader.Knows(f.id):
		s.visitAll(f, allTests)
	case f.hasMany:
		s.readMany(f)
	default:
		if v := s.reader.Get(f.id); v.Kind != eventpath.Missing {
			s.readOne(f, expr.FromData(v))
		}
	}
}

// readOne looks up a field's only value: as it is, and then without its case.
func (s *search[K]) readOne(f *field[K], v expr.Value) {
	if s.reports {
		s.suspect(f, v)
	}
	if meter := f.meter(&s.lookups); f.uses(plainTests) && !s.lookUp(f, v, &meter) {
		s.visitAll(f, plainTests)
	}
	if !f.uses(foldedTests) {
		return
	}
	if meter := f.meter(&s.foldedLookups); !s.lookUpFolded(f, v, &meter) {
		s.visitAll(f, foldedTests)
	}
}

// readMany is readOne for each value of a path that goes through arrays.
func (s *search[K]) readMany(f *field[K]) {
	plain, folded := f.meter(&s.lookups), f.meter(&s.foldedLookups)
	wanted, watching := f.used, s.reports
	s.reader.Each(f.id, func(found eventpath.Value) bool {
		v := expr.FromData(found)
		// A pattern tests only scalars and nulls.
		watching = watching && (found.Kind == eventpath.Object && f.path.IsFlat() || !s.suspect(f, v))
		if wanted&plainTests != 0 && !s.lookUp(f, v, &plain) {
			s.visitAll(f, plainTests)
			wanted &^= plainTests
		}
		if wanted&foldedTests != 0 && !s.lookUpFolded(f, v, &folded) {
			s.visitAll(f, foldedTests)
			wanted &^= foldedTests
		}
		return wanted != 0
	})
}

func (f *field[K]) meter(supply *fund) cpu.Meter {
	return cpu.NewMeter(tinyWork+bucketWork*int64(f.buckets.used), supply)
}

// visitAll takes the place of lookups that cost too much. Every filter that they might have led to is then tried, within
// its own allowance.
func (s *search[K]) visitAll(f *field[K], set testSet) {
	for _, slot := range f.buckets.slots {
		if b := slot.value; b != nil && set&(1<<b.test) != 0 {
			s.enter(f, b)
		}
	}
}
