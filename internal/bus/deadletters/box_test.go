package deadletters

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// crowd asks for the same letters for so many subscriptions, from the first on.
func crowd(firstID store.ID, subscriptions, first, count int) (requests []Request) {
	for n := range store.ID(subscriptions) {
		requests = append(requests, request(firstID+n, first, count))
	}
	return requests
}

func TestAnEvictedEventIsStoredOnceAcrossWrites(t *testing.T) {
	s := newWorld(t, 64<<20).shard(1000)
	s.write(Listed, crowd(1, 100, 0, 500)...)
	s.write(Listed, crowd(101, 100, 0, 500)...)
	between(t, "bytes", s.space().Bytes, 500*1000, 500*(1100+200*2))
	equal(t, "letters", len(s.list(200, 1000)), 500)
}

func TestALargeUserLeavesRoomAndThenGivesWay(t *testing.T) {
	for name, form := range map[string]Form{"single": Single, "listed": Listed} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1<<20)
			large, small := w.shard(2000), w.shard(2000)
			kept := large.write(form, request(1, 0, 1000))[0]
			between(t, "the large one's letters", kept, 380, 500)
			equal(t, "a few of another", small.write(form, request(2, 0, 5))[0], 5)
			equal(t, "lost for those", large.gone(1, Displaced).Count, 0)

			more := small.write(form, request(2, 5, 1000))[0]
			between(t, "what the other gets in all", 5+more, kept/3, kept*6/10)
			left, lost := large.list(1, 1000), large.gone(1, Displaced)
			equal(t, "the loss", lost, resource.Loss{Count: uint64(kept - len(left)), From: at(0), To: left[0].Position - 1})
			between(t, "the large one's rest", len(left), kept/3, kept*6/10)
			equal(t, "the other's loss", small.gone(2, Displaced).Count, 0)
		})
	}
}

func TestTheLimitOnRecordsIsSharedToo(t *testing.T) {
	w := newWorld(t, 64<<20)
	w.keeper.maxRecords = 500
	large, small := w.shard(10), w.shard(10)
	between(t, "the large one's letters", large.write(Listed, request(1, 0, 1000))[0], 400, 500)
	equal(t, "the other's", small.write(Single, request(2, 0, 100))[0], 100)
	between(t, "displaced", int(large.gone(1, Displaced).Count), 30, 150)
}

func TestAStoreThatFormat1LeftFullGivesWay(t *testing.T) {
	w := newWorld(t, 256<<10)
	old, other := w.shard(1000), w.shard(1000)
	var records []store.DeadRecord
	for n := range 300 {
		item, err := old.event(t.Context(), at(n))
		check(t, err)
		// Some clocks tick so seldom that letters have the same time.
		records = append(records, store.DeadLetter{Subscription: 1, Position: at(n), Time: time.Now().Truncate(time.Hour), Item: item})
	}
	seqs, _ := old.stored.Save(t.Context(), records)
	between(t, "stored", len(seqs), 150, 299)
	old.crash()
	equal(t, "listed", len(old.list(1, 7)), len(seqs))

	equal(t, "the other's", other.write(Single, request(2, 0, 1))[0], 1)
	lost := int(old.gone(1, Displaced).Count)
	between(t, "displaced", lost, 1, 15)
	equal(t, "the oldest that is left", old.list(1, 1000)[0].Position, at(lost))
}

func TestAFewLettersNeitherGoWithNorKeepThoseOfLargeUsers(t *testing.T) {
	w := newWorld(t, 1<<20)
	s := w.shard(2000)
	few := Request{Subscription: 99}
	for n := range 10 {
		few.Letters = append(few.Letters, request(99, n*20, 1).Letters...)
	}
	done := s.write(Listed, append(crowd(1, 20, 0, 1000), few)...)
	between(t, "what equals keep", slices.Min(done[:20]), slices.Max(done[:20])-1, 500)
	equal(t, "displaced among equals", s.gone(1, Displaced).Count, 0)

	equal(t, "a newcomer's letters", w.shard(2000).write(Single, request(100, 0, 150))[0], 150)
	between(t, "displaced", int(s.gone(1, Displaced).Count), 100, 250)
	equal(t, "the few", len(s.list(99, 1000)), 10)
	for id := range store.ID(20) {
		check(t, s.box.Drop(t.Context(), id+1))
	}
	between(t, "bytes", w.space().Bytes, 160*2000, 160*2300)
}

func TestNobodyGivesWayInVain(t *testing.T) {
	s := newWorld(t, 1<<20).shard(2000)
	kept := s.write(Listed, request(1, 0, 1000))[0]
	// The oldest letters of the first are now also the second's, so deleting them would free nothing.
	s.write(Listed, request(2, 0, kept*2/3))
	between(t, "the second's own", s.write(Listed, request(2, 5000, 100))[0], 0, 30)
	equal(t, "displaced", s.gone(1, Displaced).Count, 0)
}

func TestOneRefusalIsNotAnothers(t *testing.T) {
	s := newWorld(t, 1<<20).shard(2000)
	s.write(Single, request(1, 0, 1000))
	done := s.write(Single, request(1, 1000, 50), request(2, 0, 3))
	between(t, "the large one's", done[0], 0, 30)
	equal(t, "the small one's", done[1], 3)
}

func TestAWriteIsBoundedAndServesEveryRequest(t *testing.T) {
	s := newWorld(t, 64<<20).shard(900 << 10)
	results := s.box.Write(t.Context(), []Request{request(1, 0, 5000), request(2, 0, 1)}, Single)
	between(t, "the large one's", results[0].Done, 1, 5)
	equal(t, "the small one's", results[1].Done, 1)
}

func TestLettersThatVanishWhileTheBoxRunsAreCountedAtTheNextRead(t *testing.T) {
	s := newWorld(t, 64<<20).shard(50 << 10)
	s.write(Single, request(1, 0, 4))
	s.write(Listed, crowd(1, 2, 10, 6)...)
	records := s.records()
	check(t, s.stored.Delete(t.Context(), records[1].Key))
	check(t, s.stored.Delete(t.Context(), records[4].Key))

	check(t, s.Commit())
	state := backlog.State{Lanes: map[uint64]*backlog.Lane{1: {Progress: backlog.Progress{Tally: s.Tallies()[1]}}}}
	found, err := Check(t.Context(), s.store, s.id, state)
	check(t, err)
	equal(t, "what a check finds", found[1], resource.Loss{Count: 3, From: at(0), To: at(15)})

	equal(t, "listed", len(s.list(1, 1000)), 7)
	equal(t, "vanished", s.gone(1, Vanished), found[1])
	equal(t, "vanished with the shared copy", s.gone(2, Vanished).Count, 2)
}

func TestLettersSinceTheLastCommitHideNoLoss(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.write(Single, request(1, 0, 5))
	check(t, s.Commit())
	s.write(Single, request(1, 5, 5))
	check(t, s.stored.Delete(t.Context(), s.records()[0].Key))
	s.crash()
	equal(t, "vanished", s.gone(1, Vanished).Count, 1)
}

func TestACrashDuringAReplacementLeavesOneLetter(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.write(Listed, request(1, 0, 5))
	check(t, s.Commit())
	item, err := s.event(t.Context(), at(2))
	check(t, err)
	_, err = s.stored.Save(t.Context(), []store.DeadRecord{store.DeadLetter{Subscription: 1, Position: at(2), Time: time.Now(), Reason: "newer", Item: item}})
	check(t, err)
	s.crash()
	letters := s.list(1, 1000)
	equal(t, "letters", len(letters), 5)
	equal(t, "the last one's reason", letters[4].Reason, "newer")
	equal(t, "vanished", s.gone(1, Vanished).Count, 0)
}

func TestARedriveDoesNotDeleteTheLetterThatItsEventBecameAgain(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.write(Listed, request(1, 0, 3))
	c := s.client(1)
	chosen, err := c.choose(t.Context(), Choice{Positions: []resource.Position{at(0), at(1)}})
	check(t, err)
	s.write(Single, request(1, 1, 1))
	check(t, c.remove(t.Context(), chosen.chosen))
	letters := s.list(1, 1000)
	equal(t, "letters", [2]resource.Position{letters[0].Position, letters[1].Position}, [2]resource.Position{at(2), at(1)})
}

func TestAnOwnerOfFormat1IsNotNeeded(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.write(Single, request(1, 0, 30))
	s.stop()
	c := s.client(1)
	c.Ask = func(context.Context, Query) (*Answer, error) { return nil, nil }
	deleted, err := c.Delete(t.Context(), Choice{Positions: []resource.Position{at(0), at(1), at(9)}})
	check(t, err)
	equal(t, "deleted", deleted, 3)
	page, next, err := c.List(t.Context(), Choice{}, "", 20, 1<<20)
	check(t, err)
	equal(t, "the first", page[0].Position, at(2))
	equal(t, "the cursor", next, fmt.Sprint(page[19].Seq))

	// The cursor outlasts the upgrade. Until then the journal has no tallies.
	s.start()
	page, _, err = s.client(1).List(t.Context(), Choice{}, next, 20, 1<<20)
	check(t, err)
	equal(t, "the rest", len(page), 7)
	equal(t, "vanished", s.gone(1, Vanished).Count, 0)
	s.stop()
	deleted, err = c.Delete(t.Context(), Choice{})
	check(t, err)
	equal(t, "deleted", deleted, 27)
	equal(t, "records", s.space().Messages, 0)
}

func FuzzCursor(f *testing.F) {
	f.Add("17")
	f.Add("1700000000000000000.42-0")
	f.Fuzz(func(t *testing.T, text string) {
		mark, err := parseCursor(text)
		if err != nil {
			return
		}
		again, err := parseCursor(mark.cursor(mark.Seq == 0))
		check(t, err)
		equal(t, "the mark", again, mark)
	})
}

func TestACrowdedShardFindsItsOwnLettersAmongOthers(t *testing.T) {
	w := newWorld(t, 64<<20)
	crowded, other := w.shard(0), w.shard(0)
	crowded.write(Single, request(1, 0, 6000))
	other.write(Single, request(1, 20_000, 1500))
	crowded.write(Single, request(1, 6000, 6000))
	check(t, crowded.Commit())
	crowded.crash()
	count, _ := crowded.box.Count(1)
	equal(t, "letters", count, 12_000)
	equal(t, "vanished", crowded.gone(1, Vanished).Count, 0)
}

func TestAWriteThatComesAfterItsSubscriptionWasDroppedLeavesNothing(t *testing.T) {
	s := newWorld(t, 64<<20).shard(10)
	s.write(Listed, request(1, 0, 5))
	s.mu.Lock()
	s.deleted = 1
	s.mu.Unlock()
	check(t, s.box.Drop(t.Context(), 1))
	equal(t, "dealt with", s.write(Listed, request(1, 5, 5))[0], 5)
	equal(t, "records", s.space().Messages, 0)
}

func TestNoClaimIsGivenUpWhileTheLargestUsersShardMoves(t *testing.T) {
	w := newWorld(t, 1<<20)
	large, small := w.shard(2000), w.shard(100<<10)
	large.write(Listed, request(1, 0, 1000))
	check(t, large.Commit())
	large.stop()
	claim := func() error {
		small.box.Write(t.Context(), []Request{request(2, 0, 1)}, Listed)
		return small.box.Write(t.Context(), []Request{request(2, 0, 1)}, Listed)[0].Err
	}
	equal(t, "the refusal", claim(), errHoldingsUnknown)
	large.start()
	equal(t, "stored", small.write(Listed, request(2, 0, 1))[0], 1)
}

func TestClaimsDoNotWaitWithoutEndForAShardThatNeverOpens(t *testing.T) {
	var k Keeper
	waits := func(after time.Duration) bool { return k.awaitsUnknown(time.Unix(0, 0).Add(after)) }
	equal(t, "at first", waits(0) && waits(unknownPatience/2), true)
	equal(t, "while it lasts", waits(unknownPatience) || waits(2*unknownPatience), false)
	equal(t, "another time", waits(4*unknownPatience), true)
}

func TestACrowdsOldestListsGoAndNothingElse(t *testing.T) {
	w := newWorld(t, 64<<20)
	s, other := w.shard(10), w.shard(10)
	const subscriptions = requestsPerTurn + 2*manyAccounts
	other.write(Listed, request(1, 0, 3))
	s.write(Listed, crowd(1, subscriptions, 0, 5)...)
	old := time.Now()
	s.write(Listed, crowd(1, subscriptions, 5, 2)...)
	s.write(Single, request(1, 10, 1))
	check(t, s.box.expire(t.Context(), old))
	s.crash()
	for id := range store.ID(subscriptions) {
		equal(t, "expired and vanished", [2]uint64{s.gone(id+1, Expired).Count, s.gone(id+1, Vanished).Count}, [2]uint64{5, 0})
	}
	equal(t, "records", len(s.records()), subscriptions+2)
	equal(t, "another shard's letters", len(other.list(1, 10)), 3)
}
