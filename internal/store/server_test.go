package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestAnOldServerIsRefusedWithTheReason(t *testing.T) {
	for version, reason := range map[string]string{
		"1.4.1": "atomic batches", "2.11.9": "atomic batches", "2.12.0": "deadlock", "2.12.1-RC.2": "deadlock", "2.12.2": "recovers its streams",
		"2.12.3": "", "2.12.15": "", "2.14.0-dev": "", "3.0.0": "", "": "",
	} {
		if err := checkVersion(version); (err == nil) != (reason == "") || err != nil && !strings.Contains(err.Error(), reason) {
			t.Errorf("version %q: got %v, want %q", version, err, reason)
		}
	}
}

func TestAnOldServerBehindANewOneIsRefused(t *testing.T) {
	x := startExternal(t, t.TempDir())
	x.intercept("$JS.API.STREAM.INFO."+streamTable+"catalog", saying(`{"config": {"metadata": {"_nats.ver": "2.12.1"}}}`))
	if _, err := Open(background, Config{URL: x.ClientURL()}); err == nil || !strings.Contains(err.Error(), "version 2.12.1") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAStoreMovesBetweenServersWhateverItsPersistMode(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(background, Config{DataDir: dir, MaxBytes: 64 << 20})
	ok(t, err)
	var pages AttemptPages
	pages.Add(Attempt{Subscription: 7, Attempt: resource.Attempt{Outcome: resource.Delivered}})
	ok(t, s.SaveAttempts(background, ShardID{Bus: 1}, pages), s.Close())

	s = startExternal(t, dir).open(Config{MaxBytes: 128 << 20})
	if attempts, err := s.RecentAttempts(background, ShardID{Bus: 1}, 7, "", 10); len(attempts) != 1 {
		t.Errorf("got %d attempts: %v", len(attempts), err)
	}
	// Only a cluster could make the stream again, but it has to go first, since it cannot have copies.
	config := jetstream.StreamConfig{Name: streamAttempts, Replicas: 3}
	ok(t, s.fitToExisting(background, &config))
	if _, err := s.streamInfo(background, streamAttempts); !errors.Is(err, ErrNotFound) || config.PersistMode != jetstream.DefaultPersistMode {
		t.Errorf("the attempt log stands in the way of copies: %v, %v", err, config.PersistMode)
	}
}

// relay takes the next messages on a subject away from JetStream, up to one that wants an answer, and gives them to pass.
func (x *external) relay(subject string, pass func(messages []*nats.Msg)) {
	inbox := x.conn.NewInbox()
	var messages []*nats.Msg
	_, err := x.conn.Subscribe(inbox, func(m *nats.Msg) {
		m.Subject = subject
		if messages = append(messages, m); m.Reply != "" {
			x.GlobalAccount().RemoveMapping(subject)
			pass(messages)
		}
	})
	ok(x.t, err, x.conn.Flush(), x.GlobalAccount().AddMapping(subject, inbox))
}

func TestABatchWithAGapIsNotTakenForStored(t *testing.T) {
	for _, skipped := range []int{0, 1, 3} {
		x := startExternal(t, t.TempDir())
		s, shard := x.open(Config{}), ShardID{Bus: 1}
		subject := subjectBacklog + shard.String()
		_, err := s.SaveChunks(background, ShardID{Bus: 2}, []uint64{1}, [][]byte{nil})
		ok(t, err)
		// As with a server of version 2.12, one member is missing, and counting back from the acknowledged number leads to
		// another shard's chunk.
		x.relay(subject, func(batch []*nats.Msg) {
			final := batch[len(batch)-1]
			for _, m := range batch[:len(batch)-1] {
				ok(t, x.conn.PublishMsg(m))
			}
			reply, err := x.conn.RequestMsg(&nats.Msg{Subject: subject, Header: final.Header, Data: final.Data}, time.Minute)
			ok(t, err, s.deleteMessage(background, streamBacklog, uint64(skipped+2)))
			a, err := readAnswer(reply)
			ok(t, err, final.Respond(fmt.Appendf(nil, `{"seq": %d}`, a.Seq-1)))
		})
		labels := []uint64{10, 11, 12, 13, 14}
		seqs, err := s.SaveChunks(background, shard, labels, slices.Repeat([][]byte{[]byte("chunk")}, len(labels)))
		ok(t, err)
		for i, label := range labels {
			_, err := s.LoadChunk(background, seqs[i], label)
			ok(t, err)
		}
		if extent, err := s.extent(background, streamBacklog); extent.Messages != uint64(1+len(labels)) || !slices.IsSorted(seqs) {
			t.Errorf("without member %d, the store has %d chunks, at %v: %v", skipped, extent.Messages, seqs, err)
		}
	}
}

func TestAWriteWhoseAnswerIsLostIsStoredOnceWhateverTheDedupWindow(t *testing.T) {
	ev, err := event.Parse([]byte(`{"specversion": "1.0", "id": "1", "source": "/test", "type": "t"}`))
	ok(t, err)
	x := startExternal(t, t.TempDir())
	s := x.open(Config{})
	plain := func(d Draft) Draft { return d }
	named := func(d Draft) Draft { return d.NamedFor(ev) }
	conditional := func(d Draft) Draft { return d.After(1) }
	cases := []struct {
		window time.Duration
		shape  func(Draft) Draft
		stored bool
	}{
		{100 * time.Millisecond, named, true}, {100 * time.Millisecond, named, false}, {100 * time.Millisecond, plain, true},
		{100 * time.Millisecond, conditional, true}, {100 * time.Millisecond, conditional, false},
		{time.Hour, named, true}, {time.Hour, conditional, true}, {0, plain, true},
	}
	// Each case waits for a try to time out, so they run at once.
	results := make(chan error, len(cases)+1)
	logOfOne := func(bus int, window time.Duration) Log {
		log := s.Log(ID(bus + 1))
		ok(t, log.Configure(background, 1<<20, window))
		_, err := log.Append(background, log.NewDraft(time.Now(), 0, nil), window)
		ok(t, err)
		return log
	}
	for i, c := range cases {
		log := logOfOne(i, c.window)
		x.relay(log.subject, func(lost []*nats.Msg) {
			if lost[0].Reply = ""; c.stored {
				ok(t, x.conn.PublishMsg(lost[0]))
			}
		})
		go func() {
			appended, err := log.Append(background, c.shape(log.NewDraft(time.Now(), 0, []Item{{Event: ev}})), c.window)
			extent, _ := log.Extent(background)
			if err != nil || appended.Seq != 2 || appended.Pack == nil || extent.Last != 2 {
				err = fmt.Errorf("case %d: appended %+v to a log that ends at %d, with the error %w", i, appended, extent.Last, err)
			}
			results <- err
		}()
	}

	overtaken := logOfOne(len(cases), time.Hour)
	x.relay(overtaken.subject, func([]*nats.Msg) {
		_, err := overtaken.Append(background, overtaken.NewDraft(time.Now(), 0, []Item{{Event: ev}}).After(1), time.Hour)
		results <- err
	})
	if _, err := overtaken.Append(background, overtaken.NewDraft(time.Now(), 0, []Item{{Event: ev}}).After(1), time.Hour); !errors.Is(err, ErrConflict) {
		t.Errorf("a write that was lost, and whose place another took, gave %v", err)
	}
	for range cap(results) {
		ok(t, <-results)
	}
}

func TestTheLeaderIsNotAskedForALargeMessage(t *testing.T) {
	x := startExternal(t, t.TempDir())
	s := x.open(Config{})
	letters := s.DeadLetters(ShardID{Bus: 1})
	ev, err := event.Parse([]byte(`{"id": "1", "source": "/test", "type": "t", "data": "` + strings.Repeat("x", 900<<10) + `"}`))
	ok(t, err)
	seqs, err := letters.Save(background, []DeadRecord{DeadLetter{Subscription: 7, Position: 1 << 16, Item: Item{Event: ev}}})
	ok(t, err)
	x.intercept("$JS.API.STREAM.MSG.GET."+streamDead, func() *nats.Msg {
		t.Error("the leader was asked for the message")
		return &nats.Msg{}
	})
	lagging := func() {
		x.intercept("$JS.API.DIRECT.GET."+streamDead, func() *nats.Msg { return &nats.Msg{Header: nats.Header{"Status": {"404"}}} })
	}

	lagging()
	if letter, err := letters.Letter(background, 7, 1<<16); letter.Seq != seqs[0] {
		t.Errorf("got the letter at %d: %v", letter.Seq, err)
	}
	lagging()
	if read, err := letters.Read(background, 7, 0, 10); len(read) != 1 {
		t.Errorf("read %d letters: %v", len(read), err)
	}
	// An election delays the answer, and must not lead to the leader's copy either.
	x.intercept(letters.prefix+ID(7).String()+".any", saying(`{"error": {"code": 503, "description": "no leader"}}`))
	if last, err := letters.Last(background, 7); last != seqs[0] {
		t.Errorf("the last letter is %d: %v", last, err)
	}
	// A cluster refuses a probe while its account is full.
	x.intercept(letters.prefix+string(DeadLetter{Subscription: 7, Position: 1 << 16}.Key()), saying(`{"error": {"err_code": %d}}`, codeAccountLimit))
	if letter, err := letters.Letter(background, 7, 1<<16); letter.Seq != seqs[0] {
		t.Errorf("on a full account, got the letter at %d: %v", letter.Seq, err)
	}
	if _, err := letters.Letter(background, 8, 1<<16); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v for a letter that is not there", err)
	}
	if extent, err := s.extent(background, streamDead); extent.Last != seqs[0] {
		t.Errorf("asking has stored something: %+v, %v", extent, err)
	}
}
