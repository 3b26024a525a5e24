package filterindex

import "math"

// What Try allows, in the units of a cpu.Meter: about a nanosecond each.
const (
	// tinyWork is what every filter may do, and what the lookups of every field may.
	tinyWork = 2000
	// bucketWork is what a field's lookups may do for each of its buckets. Trying them all would cost no less.
	bucketWork = 100

	// Beyond that, all the filters of an event share eventWork, and byteWork for each of its bytes. Reading its arrays
	// has as much again, and so have the lookups with case, and those without.
	eventWork = 50_000
	byteWork  = 10
	// filterShare is the part of that which one filter may have, so that a costly one leaves some for the others.
	filterShare = 2

	// unlimited leaves room for the sums that are made with it.
	unlimited = math.MaxInt64 / 4
)

func workFor(size int) int64 { return eventWork + byteWork*int64(size) }

// A fund lends an event's shared work to one filter, or one field, at a time.
type fund struct {
	left int64
}

// lend gives what is owed, and a little more so that the borrower need not come back at every step. It gives nothing if
// that is more than most.
func (f *fund) lend(owed, most int64) int64 {
	most = min(most, f.left)
	if owed > most {
		return 0
	}
	lent := min(owed+tinyWork, most)
	f.left -= lent
	return lent
}

// More makes a fund the cpu.Supply of the lookups.
func (f *fund) More(owed int64, _ int) int64 { return f.lend(owed, unlimited) }

// A filterFund is the cpu.Supply of the filter that is being tried.
type filterFund[K comparable] struct {
	fund
	patient func(K) bool
	each    int64 // what one filter may borrow

	entry    *entry[K]
	borrowed int64
}

func (f *filterFund[K]) More(owed int64, _ int) int64 {
	if f.borrowed == 0 && f.patient != nil && !f.patient(f.entry.key) {
		return 0
	}
	lent := f.lend(owed, f.each-f.borrowed)
	f.borrowed += lent
	return lent
}
