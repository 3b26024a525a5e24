package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/damage"
)

const subjectLog = "eventbus.log."

// A Log is the stream of one bus. JetStream never removes anything from it by itself.
type Log struct {
	store           *Store
	stream, subject string
	// tickets is the subject on which its writers take turns.
	tickets string
}

// Log returns a handle to a bus's log, which need not exist yet.
func (s *Store) Log(bus ID) Log {
	return Log{store: s, stream: streamLog + bus.String(), subject: subjectLog + bus.String(), tickets: subjectTickets + bus.String()}
}

// Configure makes the log or changes its limits. A dedupWindow of 0 is none.
func (l Log) Configure(ctx context.Context, maxBytes int64, dedupWindow time.Duration) error {
	return l.store.putStream(ctx, l.config(maxBytes, dedupWindow))
}

func (l Log) config(maxBytes int64, dedupWindow time.Duration) jetstream.StreamConfig {
	// Only replicas of format 1 need the server to keep the window's IDs, which it holds in memory and reads at its start.
	if l.store.Upgraded() {
		dedupWindow = 0
	}
	return jetstream.StreamConfig{
		Name: l.stream, Subjects: []string{l.subject},
		MaxBytes: maxBytes, Discard: jetstream.DiscardNew, Duplicates: dedupWindow,
	}
}

// Restore is Configure for a log that is missing, and notes that under the bus's name. If nothing is left of the log,
// it goes on at next.
func (l Log) Restore(ctx context.Context, bus string, maxBytes int64, dedupWindow time.Duration, next uint64) error {
	was, err := l.store.remake(ctx, l.config(maxBytes, dedupWindow), next)
	if err == nil {
		l.store.noteMissingStream(damage.Finding{
			Kind: damage.Log, Bus: bus, Cost: "its events are gone, and subscriptions count those that they waited for as lost",
		}, l.stream, was)
	}
	return err
}

// SkipTo makes a log that is empty go on at seq, and does nothing to any other.
func (l Log) SkipTo(ctx context.Context, seq uint64) error { return l.store.skipTo(ctx, l.stream, seq) }

// Limit returns the size at which the log refuses events.
func (l Log) Limit(ctx context.Context) (int64, error) {
	info, err := l.store.streamInfo(ctx, l.stream)
	if err != nil {
		return 0, err
	}
	return info.Config.MaxBytes, nil
}

// Extent asks the leader what the log holds.
func (l Log) Extent(ctx context.Context) (Extent, error) { return l.store.extent(ctx, l.stream) }

// Get returns one pack, or ErrNotFound, also if it is damaged.
func (l Log) Get(ctx context.Context, seq uint64) (*Pack, error) {
	m, err := l.store.get(ctx, l.stream, seq)
	if isUnproven(err) && l.endAnew(ctx) {
		m, err = l.store.get(ctx, l.stream, seq)
	}
	if errors.Is(err, errGap) {
		// The bus only trims a log from its start, unless that has lost its end.
		l.store.Damage.Note(damage.Finding{
			Kind: damage.Log, Detail: "the stream " + l.stream + " has a gap", Cost: "subscriptions that wait for its events count them as lost",
		})
	}
	if err != nil {
		return nil, err
	}
	return l.decode(m)
}

// endAnew appends an empty pack to a log whose last message cannot be read, and reports whether it did. Only a later
// message can prove that one is gone.
func (l Log) endAnew(ctx context.Context) bool {
	extent, err := l.Extent(ctx)
	if err != nil || l.store.ReadOnly() {
		return false
	}
	if _, err = l.store.get(ctx, l.stream, extent.Last); !isUnproven(err) {
		return false
	}
	_, err = l.Append(ctx, l.NewDraft(time.Now(), 0, nil), 0)
	return err == nil
}

func (l Log) decode(m message) (*Pack, error) {
	pack, err := m.pack()
	if !errors.Is(err, codec.ErrDamaged) {
		return pack, err
	}
	l.store.Damage.Note(damage.Finding{
		Kind: damage.Log, Detail: fmt.Sprintf("message %d of the stream %s cannot be decoded", m.seq, l.stream), Cost: "it counts as missing",
	})
	return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
}

// Read returns up to limit packs and about a megabyte, from seq or the first one after it. It leaves out those that
// are damaged, and may return none although the leader has some.
func (l Log) Read(ctx context.Context, seq uint64, limit int) ([]*Pack, error) {
	return l.read(seq, func(seq uint64) (page, error) {
		return l.store.read(ctx, l.stream, "", seq, min(limit, readMessages))
	})
}

// ReadCurrent is Read, but returns none only on the leader's word.
func (l Log) ReadCurrent(ctx context.Context, seq uint64, limit int) ([]*Pack, error) {
	return l.read(seq, func(seq uint64) (page, error) {
		return l.store.readCurrent(ctx, l.stream, l.subject, seq, min(limit, readMessages))
	})
}

func (l Log) read(seq uint64, pageFrom func(seq uint64) (page, error)) (packs []*Pack, err error) {
	for len(packs) == 0 {
		p, err := pageFrom(seq)
		if err != nil || len(p.messages) == 0 {
			return nil, err
		}
		packs = make([]*Pack, 0, len(p.messages))
		for _, m := range p.messages {
			switch pack, err := l.decode(m); {
			case err == nil:
				packs = append(packs, pack)
			case !errors.Is(err, ErrNotFound):
				return nil, err
			}
			seq = m.seq + 1
		}
	}
	return packs, nil
}

// Trim removes the packs before seq.
func (l Log) Trim(ctx context.Context, seq uint64) error {
	return l.store.purge(ctx, l.stream, "", max(seq, 1))
}

// Delete removes one pack, which leaves a gap.
func (l Log) Delete(ctx context.Context, seq uint64) error {
	return l.store.deleteMessage(ctx, l.stream, seq)
}

// DropBus removes everything that is stored for a bus, its log last.
func (s *Store) DropBus(ctx context.Context, bus ID) error {
	for stream, prefix := range map[string]string{
		streamJournal: subjectJournal, streamBacklog: subjectBacklog, streamDead: subjectDead, streamAttempts: subjectAttempts,
	} {
		if err := s.purge(ctx, stream, prefix+bus.String()+".>", 0); err != nil {
			return err
		}
	}
	if err := s.ForgetSeenTypes(ctx, bus); err != nil {
		return err
	}
	if err := s.manage(ctx, "DELETE", s.Log(bus).stream, nil); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Logs lists the buses whose logs were made before the given time.
func (s *Store) Logs(ctx context.Context, before time.Time) (buses []ID, err error) {
	err = s.retry(ctx, func(ctx context.Context) error {
		buses = nil
		list := s.js.ListStreams(ctx, jetstream.WithStreamListSubject(subjectLog+"*"))
		for info := range list.Info() {
			var bus ID
			name, ours := strings.CutPrefix(info.Config.Name, streamLog)
			if ours && bus.UnmarshalText([]byte(name)) == nil && info.Created.Before(before) {
				buses = append(buses, bus)
			}
		}
		return list.Err()
	})
	return buses, err
}
