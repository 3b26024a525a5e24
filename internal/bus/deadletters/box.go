package deadletters

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// Dead letters are kept for maxAge, and older ones are looked for every expireEvery.
	maxAge      = 30 * 24 * time.Hour
	expireEvery = time.Hour

	// clearPause lets the deliveries of a replay gather, since each deletion of their letters costs syncs.
	clearPause = 50 * time.Millisecond
	// loadPause is how often those who wait for an index look whether it is there.
	loadPause = 2 * time.Millisecond
	// indexPatience is how long AwaitIndex waits after the box was made or found out of date.
	indexPatience = time.Second
)

var (
	errClosed       = refusal.New(store.ErrUnavailable, "the shard is being handed over")
	errNoIndex      = refusal.New(store.ErrUnavailable, "the dead letters have no index until the store is upgraded")
	errLeaseExpired = errors.New("this replica's lease has run out")
	// errOutOfDate means that the store lacks what the index has. Reading the index again finds out what that is.
	errOutOfDate = refusal.New(store.ErrUnavailable, "some dead letters are missing, and the rest are being checked")
)

// Config is what a Box needs of its shard from the start.
type Config struct {
	Shard store.ShardID
	// Event reads the log.
	Event func(context.Context, resource.Position) (store.Item, error)
	// MayWrite reports whether the shard is still this replica's.
	MayWrite func() bool
}

// A Journal is the part of a shard that remembers, for each subscription, what became of its dead letters. A box calls
// it while others wait, and it must not call the box.
type Journal interface {
	// Tallies returns those that are not zero.
	Tallies() map[store.ID]backlog.Tally
	// Note takes changes in. They are in the store after the next Commit at the latest.
	Note([]Change)
	Commit() error
	// Owner reports false for a subscription that is known to be deleted.
	Owner(store.ID) (owner fair.Owner, exists bool)
	// Release lets a replay go on that HoldsReplay has held. It may call that again.
	Release(store.ID)
	// Warn is told of the failures of work that will be tried again.
	Warn(error)
}

// A Change gives a subscription's new tally, and says which letters went and why.
type Change struct {
	Subscription store.ID
	Tally        backlog.Tally
	Gone         resource.Loss
	Why          RemovalReason
}

// A RemovalReason says why dead letters went.
type RemovalReason uint8

const (
	// Taken letters were deleted, redriven or replaced.
	Taken RemovalReason = iota
	// Delivered letters were made needless by a replay or a resend.
	Delivered
	Expired
	// Displaced letters gave way to those of a smaller user of the store.
	Displaced
	// Vanished letters are missing from the store, or cannot be read.
	Vanished
)

// A Box is the dead letters of one shard, on the replica that owns it. It is safe for concurrent use.
type Box struct {
	keeper *Keeper
	config Config
	stored store.DeadLetters
	wake   background.Signal

	delivered deliveries

	// turn is held during every use of the index and the I/O that goes with that, so that one sees the results of
	// another. It guards the next fields.
	turn chan struct{}
	// journal is nil before Run.
	journal Journal
	// neverIndexed is set if the journal shows that no earlier owner kept an index. One that did knew of the store's
	// upgrade, of which this replica is about to hear.
	neverIndexed bool
	// index is nil until it is read, and again after a failure that leaves open what the store holds.
	index *index
	// failure is why the index could not be read, and closed is set when Run has returned.
	failure error
	closed  bool
	// refusals counts the writes in a row that the store turned down although it seemed to have room.
	refusals int

	// mu guards what others may know without waiting for the turn.
	mu      sync.Mutex
	summary summary
	// denied has the time at which each subscription last found nobody to give way to it.
	denied map[store.ID]time.Time
}

type summary struct {
	// shares is nil until the first index is read, and has the subscriptions with dead letters.
	shares                   map[store.ID]share
	letters, records, copies int64
	bundles                  int64
	// loadingSince is zero unless the index is being read.
	loadingSince time.Time
}

type share struct {
	fair.Holding
	letters, records int64
}

// NewBox does no I/O. The box serves once Run is called.
func (k *Keeper) NewBox(config Config) *Box {
	return &Box{
		keeper: k, config: config, stored: k.store.DeadLetters(config.Shard), wake: background.NewSignal(),
		turn: make(chan struct{}, 1), summary: summary{loadingSince: time.Now()}, denied: map[store.ID]time.Time{},
	}
}

// Run reads the index whenever there is none, and deletes what is delivered or too old. When ctx ends it waits for the
// request under way, and then the box takes only writes, so that nothing is deleted behind the back of the shard's next owner.
func (b *Box) Run(ctx context.Context, journal Journal) {
	b.turn <- struct{}{}
	b.journal, b.neverIndexed = journal, len(journal.Tallies()) == 0
	<-b.turn
	b.keeper.add(b)
	var expired time.Time
	for pause := time.Duration(0); b.wake.Wait(ctx, pause); {
		if !b.keeper.store.Upgraded() {
			pause = background.PollInterval
			continue
		}
		err := b.clearAndRelease(ctx, journal, b.refresh(ctx))
		if err == nil && time.Since(expired) >= expireEvery {
			err = b.expire(ctx, time.Now().Add(-maxAge))
			if err == nil {
				expired = time.Now()
			}
		}
		pause = expireEvery
		if err != nil && ctx.Err() == nil {
			journal.Warn(err)
			background.Sleep(ctx, background.RetryPause)
			pause = 0
		}
	}
	b.turn <- struct{}{}
	defer b.leave()
	b.closed = true
	b.keeper.remove(b)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keeper.copies.Add(-b.summary.copies)
}

func (b *Box) refresh(ctx context.Context) error {
	if err := take(ctx, b.turn); err != nil {
		return err
	}
	defer b.leave()
	if b.index != nil {
		return b.compact(ctx)
	}
	b.failure = b.load(ctx)
	if b.failure != nil {
		b.index = nil
	}
	return b.failure
}

// enter takes the turn, once there is an index or while the store's format allows none.
func (b *Box) enter(ctx context.Context) error {
	for {
		if err := take(ctx, b.turn); err != nil {
			return err
		}
		if b.index != nil || b.neverIndexed && !b.keeper.store.Upgraded() {
			return nil
		}
		failure := b.failure
		if b.closed {
			failure = errClosed
		}
		b.leave()
		if failure != nil {
			return failure
		}
		b.wake.Raise()
		if !background.Sleep(ctx, loadPause) {
			return ctx.Err()
		}
	}
}

func (b *Box) leave() { <-b.turn }

// serve does work that may delete, in its turn. The work is not cut short when ctx ends, since that would leave open
// what the store holds. It is done again if it finds the index out of date.
func (b *Box) serve(ctx context.Context, work func(context.Context) error) error {
	once := func() error {
		if err := b.enter(ctx); err != nil {
			return err
		}
		defer b.leave()
		if b.closed {
			return errClosed
		}
		return work(context.WithoutCancel(ctx))
	}
	if err := once(); !errors.Is(err, errOutOfDate) {
		return err
	}
	return once()
}

// The methods below, up to AwaitIndex, need the turn.

// invalidateIndex has the index read again, and returns the error that is the reason.
func (b *Box) invalidateIndex(err error) error {
	b.index = nil
	b.wake.Raise()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.summary.loadingSince = time.Now()
	return err
}

// note passes on what changed in some accounts, to the journal and to the summary.
func (b *Box) note(changes []Change) {
	x, shares := b.index, make([]share, len(changes))
	for i := range changes {
		a := x.account(changes[i].Subscription)
		owner, _ := b.journal.Owner(a.id)
		changes[i].Tally = a.tally
		shares[i] = share{fair.Holding{Owner: owner, Amount: a.held}, int64(a.tally.Count), int64(len(a.records))}
	}
	b.journal.Note(changes)

	b.mu.Lock()
	defer b.mu.Unlock()
	s := &b.summary
	if s.shares == nil {
		s.shares = map[store.ID]share{}
	}
	for i, now := range shares {
		id := changes[i].Subscription
		s.letters, s.records = s.letters+now.letters-s.shares[id].letters, s.records+now.records-s.shares[id].records
		s.shares[id] = now
		if now.letters == 0 {
			delete(s.shares, id)
		}
	}
	if !b.closed {
		b.keeper.copies.Add(int64(len(x.copies)) - s.copies)
	}
	s.copies, s.bundles = int64(len(x.copies)), int64(x.bundles)
}

// AwaitIndex waits a moment for an index that is being read, so that a status seldom shows counts from before.
func (b *Box) AwaitIndex(ctx context.Context) {
	for b.keeper.store.Upgraded() && time.Since(b.loadingSince()) < indexPatience && background.Sleep(ctx, loadPause) {
		b.wake.Raise()
	}
}

func (b *Box) loadingSince() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.summary.loadingSince
}

// Count returns how many dead letters a subscription has, and reports false if the box has never had an index.
func (b *Box) Count(subscription store.ID) (count uint64, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return uint64(b.summary.shares[subscription].letters), b.summary.shares != nil
}

func (b *Box) surplus() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.summary.letters - b.summary.records - b.summary.bundles
}

func (b *Box) holdings() (holdings []fair.Holding, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.summary.shares {
		holdings = append(holdings, s.Holding)
	}
	return holdings, b.summary.shares != nil
}
