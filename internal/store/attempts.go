package store

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	subjectAttempts = "eventbus.attempts."

	attemptPageSize = 128 << 10
	// A shard that cannot write keeps this many pages, and then forgets the oldest.
	maxAttemptPages = 16
	maxAttemptText  = 512
)

// An Attempt is one try to deliver one event to one subscription.
type Attempt struct {
	Subscription ID
	resource.Attempt
}

var outcomes = []resource.Outcome{resource.Delivered, resource.Failed, resource.Dropped}

// AttemptPages collects attempts, so that thousands cost one write. Its zero value is empty.
type AttemptPages struct{ pages [][]byte }

// Add records an attempt.
func (p *AttemptPages) Add(a Attempt) {
	if n := len(p.pages); n == 0 || len(p.pages[n-1]) > attemptPageSize {
		p.pages = append(p.pages[max(0, n-maxAttemptPages+1):], []byte{format1})
	}
	page := &p.pages[len(p.pages)-1]
	// The two fixed-width fields let a search pass over a page without decoding it.
	data := codec.Fixed(codec.Fixed(*page, uint64(a.Subscription)), uint64(a.Position))
	data = codec.Uints(data, uint64(a.Time.UnixMilli()), uint64(a.Attempt.Attempt),
		uint64(slices.Index(outcomes, a.Outcome)), uint64(a.Status), uint64(a.DurationMS*1000))
	*page = codec.Text(codec.Text(data, clip(a.Error)), clip(a.Excerpt))
}

func clip(text string) string { return text[:min(len(text), maxAttemptText)] }

// decodeAttempts returns those of a page that keep accepts.
func decodeAttempts(page []byte, keep func(Attempt) bool) (attempts []Attempt, err error) {
	r := codec.NewReader(page)
	readFormat(&r)
	for r.Len() > 0 {
		a := Attempt{ID(r.Fixed()), resource.Attempt{
			Position: resource.Position(r.Fixed()), Time: time.UnixMilli(int64(r.Uint())).UTC(), Attempt: int(r.Uint()),
			Outcome: outcomes[r.AtMost(len(outcomes)-1)], Status: int(r.Uint()), DurationMS: float64(r.Uint()) / 1000,
		}}
		failure, excerpt := r.Bytes(), r.Bytes()
		if keep(a) {
			a.Error, a.Excerpt = string(bytes.ToValidUTF8(failure, nil)), string(bytes.ToValidUTF8(excerpt, nil))
			attempts = append(attempts, a)
		}
	}
	return attempts, r.Err()
}

// SaveAttempts tries once: the attempt log only serves diagnosis, and must never hold up delivery.
func (s *Store) SaveAttempts(ctx context.Context, shard ShardID, p AttemptPages) error {
	for _, page := range p.pages {
		err := s.try(ctx, func(ctx context.Context) error {
			_, err := s.ask(ctx, &nats.Msg{Subject: subjectAttempts + shard.String(), Data: page})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RecentAttempts returns up to limit of a subscription's attempts, newest first. An empty outcome is any.
func (s *Store) RecentAttempts(ctx context.Context, shard ShardID, subscription ID, outcome resource.Outcome, limit int) ([]Attempt, error) {
	extent, err := s.extent(ctx, streamAttempts)
	if err != nil {
		return nil, err
	}
	var recent []Attempt
	// A stream is read forwards only, so go back in ever longer stretches.
	for last, stretch := extent.Last, uint64(16); last >= extent.First && len(recent) < limit; stretch *= 4 {
		first := last - min(stretch-1, last-extent.First)
		var found []Attempt
		err := s.searchAttempts(ctx, subjectAttempts+shard.String(), first, last, uint64(subscription), func(page []byte) error {
			more, err := decodeAttempts(page, func(a Attempt) bool {
				return a.Subscription == subscription && (outcome == "" || a.Outcome == outcome)
			})
			found = append(found, more...)
			found = found[max(0, len(found)-limit):]
			return err
		})
		if err != nil {
			return nil, err
		}
		slices.Reverse(found)
		recent, last = append(recent, found...), first-1
	}
	return recent[:min(len(recent), limit)], nil
}

// EventAttempts passes on the attempts, oldest first, at an event that was accepted at the given time.
func (s *Store) EventAttempts(ctx context.Context, bus ID, p resource.Position, accepted time.Time, yield func(Attempt)) error {
	extent, err := s.extent(ctx, streamAttempts)
	if err != nil {
		return err
	}
	subject := subjectAttempts + bus.String() + ".*"
	since := accepted.Add(-time.Minute) // The server's clock may be behind ours.
	start, err := s.readPage(ctx, streamAttempts, getRequest{StartTime: &since, NextFor: subject, Batch: 1})
	if err != nil {
		return err
	}
	// A follower that lags may have no page yet, and the search then covers only the last.
	first := extent.Last
	if len(start.messages) > 0 {
		first = start.messages[0].seq
	}
	return s.searchAttempts(ctx, subject, max(first, 1), extent.Last, uint64(p), func(page []byte) error {
		found, err := decodeAttempts(page, func(a Attempt) bool { return a.Position == p })
		for _, a := range found {
			yield(a)
		}
		return err
	})
}

// searchAttempts visits the pages from first to last in which a fixed-width field may have the given value.
func (s *Store) searchAttempts(ctx context.Context, subject string, first, last, value uint64, visit func([]byte) error) error {
	needle := codec.Fixed(nil, value)
	for first <= last {
		p, err := s.readCurrent(ctx, streamAttempts, subject, first, int(min(last-first+1, readMessages)))
		if err != nil || len(p.messages) == 0 {
			return err
		}
		for _, m := range p.messages {
			first = m.seq + 1
			if m.seq <= last && bytes.Contains(m.data, needle) {
				if err := visit(m.data); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
