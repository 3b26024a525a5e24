package deadletters

import (
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

func TestALetterThatCameAfterTheDeliveryStays(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.write(Listed, request(1, 0, 3))
	before := s.Tallies()[1].Newest
	s.write(Single, request(1, 1, 1))
	s.box.NoteDelivered(1, at(0), before)
	s.box.NoteDelivered(1, at(1), before)
	check(t, s.box.ClearDelivered(t.Context()))
	letters := s.list(1, 1000)
	equal(t, "letters", len(letters), 2)
	equal(t, "those that stay", [2]resource.Position{letters[0].Position, letters[1].Position}, [2]resource.Position{at(2), at(1)})
	equal(t, "counted", s.gone(1, Delivered).Count, 1)
}

func TestScatteredLettersGoInSeveralTurns(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	const count = 6 * batchScattered
	s.write(Single, request(1, 0, count), request(2, 0, count))
	for id := store.ID(1); id <= 2; id++ {
		for n := 1; n < count; n += 2 {
			s.box.NoteDelivered(id, at(n), s.Tallies()[id].Newest)
		}
	}
	check(t, s.box.ClearDelivered(t.Context()))
	equal(t, "records", s.space().Messages, count)
	equal(t, "subscriptions with notes", len(s.box.delivered.subscriptions()), 0)
	s.crash()
	equal(t, "letters", len(s.list(2, 1000)), count/2)
	equal(t, "vanished", s.gone(2, Vanished).Count, 0)
}

func TestAReplayWaitsOnlyForItsOwnLettersAndNotForAStoreThatFails(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.stop()
	for n := range manyDelivered {
		equal(t, "held early", s.box.HoldsReplay(1), false)
		s.box.NoteDelivered(1, at(n), 1)
	}
	equal(t, "held", [2]bool{s.box.HoldsReplay(1), s.box.HoldsReplay(2)}, [2]bool{true, false})
	equal(t, "the failure", s.box.clearAndRelease(t.Context(), s, errDied), errDied)
	equal(t, "held after a failure", s.box.HoldsReplay(1), false)
	equal(t, "released", s.released.Load(), 1)
}

func TestTheNotesOfDeliveriesAreBounded(t *testing.T) {
	var b Box
	for n := range maxDelivered {
		if !b.NoteDelivered(1, at(n), 1) {
			t.Fatalf("note %d was refused", n)
		}
	}
	equal(t, "one more is taken", b.NoteDelivered(2, at(0), 1), false)
	b.delivered.forget(1, map[resource.Position]int64{at(0): 1})
	equal(t, "one more is taken then", b.NoteDelivered(2, at(0), 1), true)
}
