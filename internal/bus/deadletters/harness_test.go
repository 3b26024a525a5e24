package deadletters

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// A world is one replica's boxes on a real embedded JetStream.
type world struct {
	t      *testing.T
	store  *store.Store
	keeper *Keeper
	shards map[store.ShardID]*testShard
}

func newWorld(t *testing.T, allowed int64) *world {
	t.Parallel()
	s, err := store.Open(t.Context(), store.Config{DataDir: t.TempDir(), SyncInterval: true, MaxBytes: 1 << 30, MaxDeadLetterBytes: allowed})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	w := &world{t: t, store: s, shards: map[store.ShardID]*testShard{}}
	w.keeper = NewKeeper(s, w)
	return w
}

func (w *world) Holdings(context.Context) ([]Holdings, int, error) {
	return []Holdings{w.keeper.Holdings()}, len(w.shards), nil
}

func (w *world) GiveWay(ctx context.Context, shard store.ShardID, claim Claim) (bool, error) {
	return w.shards[shard].box.GiveWay(ctx, claim)
}

func (w *world) space() store.DeadSpace {
	space, err := w.store.DeadLetters(store.ShardID{}).Space(w.t.Context())
	check(w.t, err)
	return space
}

// A testShard is a box with a journal in memory, and a log that has an event at every position.
type testShard struct {
	*world
	id     store.ShardID
	stored store.DeadLetters
	box    *Box
	stop   func()
	// dataSize is that of the events, and nothing is left of the one at missing.
	dataSize int
	missing  resource.Position

	released atomic.Uint64

	mu               sync.Mutex
	noted, committed ledger
	// dieAtCommit lets the next commit through, and then has it fail as if the replica had died.
	dieAtCommit bool
	// deleted names a subscription that no longer exists.
	deleted store.ID
}

type ledger struct {
	tallies map[store.ID]backlog.Tally
	gone    map[goneKey]resource.Loss
}

type goneKey struct {
	subscription store.ID
	why          RemovalReason
}

func (l ledger) clone() ledger { return ledger{maps.Clone(l.tallies), maps.Clone(l.gone)} }

var errDied = errors.New("the replica died")

func (w *world) shard(dataSize int) *testShard {
	s := &testShard{world: w, id: store.ShardID{Bus: store.NewID()}, dataSize: dataSize}
	s.stored, s.committed = w.store.DeadLetters(s.id), ledger{map[store.ID]backlog.Tally{}, map[goneKey]resource.Loss{}}
	w.shards[s.id] = s
	s.start()
	w.t.Cleanup(func() { s.stop() })
	return s
}

func (s *testShard) start() {
	s.noted = s.committed.clone()
	s.box = s.keeper.NewBox(Config{Shard: s.id, Event: s.event, MayWrite: func() bool { return true }})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.box.Run(ctx, s) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	_, err := s.box.Answer(ctx, Query{})
	check(s.t, err)
}

// crash forgets what was not committed.
func (s *testShard) crash() {
	s.stop()
	s.start()
}

func (s *testShard) event(_ context.Context, p resource.Position) (store.Item, error) {
	if p == s.missing {
		return store.Item{}, store.ErrNotFound
	}
	e, err := event.Parse(fmt.Appendf(nil, `{"id":"%s","source":"/test","type":"t","data":"%s"}`, p, strings.Repeat("x", s.dataSize)))
	return store.Item{Event: e}, err
}

func (s *testShard) Tallies() map[store.ID]backlog.Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.noted.tallies)
}

func (s *testShard) Note(changes []Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range changes {
		key := goneKey{c.Subscription, c.Why}
		s.noted.tallies[c.Subscription], s.noted.gone[key] = c.Tally, resource.JoinLosses(s.noted.gone[key], c.Gone)
	}
}

func (s *testShard) Commit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed = s.noted.clone()
	if s.dieAtCommit {
		s.dieAtCommit = false
		return errDied
	}
	return nil
}

func (s *testShard) Owner(id store.ID) (fair.Owner, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fair.Owner{Subscription: uint64(id)}, id != s.deleted
}

func (s *testShard) Release(id store.ID) { s.released.Store(uint64(id)) }

func (s *testShard) Warn(err error) { s.t.Log(err) }

func (s *testShard) gone(subscription store.ID, why RemovalReason) resource.Loss {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.noted.gone[goneKey{subscription, why}]
}

func (s *testShard) client(subscription store.ID) Client {
	return Client{Subscription: subscription, Stored: s.stored, Ask: func(ctx context.Context, q Query) (*Answer, error) {
		answer, err := s.box.Answer(ctx, q)
		return &answer, err
	}}
}

func at(n int) resource.Position { return resource.At(1, 0) + resource.Position(n) }

// request asks for letters at the positions from first on.
func request(subscription store.ID, first, count int) Request {
	r := Request{Subscription: subscription}
	for n := range count {
		r.Letters = append(r.Letters, Letter{At: at(first + n), Known: at(first + n), Reason: "why"})
	}
	return r
}

// write goes on as a shard does, and returns how many letters of each request were dealt with before the store was full.
func (s *testShard) write(form Form, requests ...Request) (done []int) {
	s.t.Helper()
	done = make([]int, len(requests))
	for more := true; more; {
		more = false
		for i, result := range s.box.Write(s.t.Context(), requests, form) {
			done[i], requests[i].Letters = done[i]+result.Done, requests[i].Letters[result.Done:]
			if result.Err != nil {
				equal(s.t, "the refusal", result.Err, errFull)
				requests[i].Letters = nil
			}
			more = more || len(requests[i].Letters) > 0
		}
	}
	return done
}

func (s *testShard) list(subscription store.ID, pageSize int) []store.DeadLetter {
	s.t.Helper()
	return s.listChosen(subscription, Choice{}, pageSize)
}

func (s *testShard) listChosen(subscription store.ID, choice Choice, pageSize int) (all []store.DeadLetter) {
	s.t.Helper()
	for cursor := ""; ; {
		page, next, err := s.client(subscription).List(s.t.Context(), choice, cursor, pageSize, math.MaxInt)
		check(s.t, err)
		for _, l := range page {
			equal(s.t, "a letter's event", l.Item.Event.ID(), l.Position.String())
		}
		all, cursor = append(all, page...), next
		if next == "" {
			return all
		}
	}
}

// records returns what the store has for the shard.
func (s *testShard) records() (all []store.ScannedDead) {
	for scan := s.stored.Scan(); ; {
		some, more, err := scan.Next(s.t.Context())
		check(s.t, err)
		if !more {
			return all
		}
		all = append(all, some...)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func between[T int | int64](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Fatalf("%s: got %v, want from %v to %v", what, got, low, high)
	}
}
