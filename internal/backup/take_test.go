package backup_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/client"
)

// The first line and the header take a little more than headerSize bytes. Then the file comes in blocks, each with
// a megabyte of the store.
const headerSize = 60

// turnOver writes the small bus's log over, and waits until it is trimmed.
func (b bus) turnOver() {
	b.t.Helper()
	before := b.publish(smallBus, 1, 10)
	for range 3 {
		b.publish(smallBus, 2, 200_000)
	}
	apptest.Eventually(b.t, "the log to be trimmed", func() bool {
		return must(client.Collect(b.client.Events(b.t.Context(), smallBus, client.EventQuery{}), 1))[0].Position > before
	})
}

func (b bus) deadLetters(id string) (positions []resource.Position) {
	for _, letter := range must(client.Collect(b.client.DeadLetters(b.t.Context(), id, client.DeadLetterQuery{}), 0)) {
		positions = append(positions, letter.Position)
	}
	return positions
}

func TestABackupThatStallsHoldsUpNothingAndEndsWithTheLatestState(t *testing.T) {
	t.Parallel()
	config, sink := external(t), apptest.NewSink(t)
	sink.Answer(http.StatusBadRequest, "")
	b := start(t, config)
	for _, name := range []string{smallBus, "zz-deleted"} {
		b.Do("PUT", "/buses/"+name, `{"maxbytes": 1048576}`).Want(201)
		b.publish(name, 1, 10)
	}
	b.Subscribe("{name: evicted, bus: small, protocol: PULL}")
	for _, id := range []string{"rejected", "deleted"} {
		b.Subscribe(fmt.Sprintf("{name: %s, sink: %q}", id, sink.URL))
	}
	last := b.publish(resource.DefaultBus, 6, 10)
	b.Settle("rejected", last)
	b.Settle("deleted", last)
	b.Do("PUT", "/buses/large", "{}").Want(201)
	b.publish("large", 6, 200_000) // The first block ends in this log, after the dead letters.

	stall := sync.OnceFunc(func() {
		b.turnOver()
		must(b.client.DeleteDeadLetters(t.Context(), "rejected", b.deadLetters("rejected")[1:4]))
		must(b.client.DeleteSubscription(t.Context(), "deleted", 0))
		must(b.client.DeleteBus(t.Context(), "zz-deleted"))
		b.Do("PUT", "/buses/new", "{}").Want(201)
		b.Subscribe("{name: new, bus: new, protocol: PULL}")
		b.publish("new", 3, 10)
	})
	file, err := takeSlowly(t, config, func(received int) {
		if received > headerSize {
			stall()
		}
	})
	ok(t, err)

	restored := restore(t, file, embedded(t))
	if got, want := restored.Do("GET", "/subscriptions", "").Body, b.Do("GET", "/subscriptions", "").Body; got != want {
		t.Errorf("the subscriptions are %s, want %s", got, want)
	}
	if got, want := restored.deadLetters("rejected"), b.deadLetters("rejected"); len(want) != 3 || !slices.Equal(got, want) {
		t.Errorf("the dead letters are %v, want %v", got, want)
	}
	restored.Do("GET", "/buses/zz-deleted", "").Want(404)
	restored.awaitStatus("new", "have its events", func(s resource.Status) bool { return s.Backlog == 3 })
	restored.awaitStatus("evicted", "account for every event", func(s resource.Status) bool {
		return s.Matched == 7 && s.Lost == nil && s.DeadLetters > 0 && s.Backlog+s.DeadLetters >= 7
	})
	restored.wantNoDamage()
}

func TestDeadLettersThatAreRedrivenLateInABackupDoNotComeBack(t *testing.T) {
	t.Parallel()
	config, sink := external(t), apptest.NewSink(t)
	sink.Answer(http.StatusBadRequest, "")
	b := start(t, config)
	b.Subscribe(fmt.Sprintf("{name: s, sink: %q}", sink.URL))
	b.Settle("s", b.publish(resource.DefaultBus, 6, 10))
	sink.Answer(http.StatusNoContent, "")
	b.Do("PUT", "/buses/large", "{}").Want(201)
	addBlock := func() { b.publish("large", 2, 530_000) }
	addBlock()

	// The second block is copied in the last pass over the logs, just before the cut.
	steps, stalledAt := []func(){addBlock, func() {
		must(b.client.RedriveWhere(t.Context(), "s", client.DeadLetterQuery{}))
		b.awaitStatus("s", "deliver", func(s resource.Status) bool { return s.Delivered == 6 && s.DeadLetters == 0 })
	}}, headerSize
	file := must(takeSlowly(t, config, func(received int) {
		if received > stalledAt && len(steps) > 0 {
			steps[0]()
			steps, stalledAt = steps[1:], received+1000
		}
	}))
	b.Stop()
	sink.Answer(http.StatusServiceUnavailable, "") // A repeated delivery would remove the letters too.
	if letters := restore(t, file, embedded(t)).deadLetters("s"); len(steps) > 0 || len(letters) > 0 {
		t.Errorf("with %d steps left, the restored bus has the dead letters %v", len(steps), letters)
	}
}

func TestABackupThatALogOutrunsMakesAnotherCut(t *testing.T) {
	t.Parallel()
	config := external(t)
	b := start(t, config)
	b.Do("PUT", "/buses/"+smallBus, `{"maxbytes": 1048576}`).Want(201)
	b.Do("PUT", "/buses/zz", "{}").Want(201)
	b.Subscribe("{name: evicted, bus: small, protocol: PULL}")
	// The logs are copied by their names, in two passes and then in the cut. Each step here waits for the block that
	// the one before has filled. So the small log is written over after its journal is read, and before it is copied.
	fillBlock := func(bus string) func() {
		return func() {
			b.publish(bus, 2, 530_000)
			b.publish(smallBus, 1, 10)
		}
	}
	fillBlock("zz")()
	steps := []func(){fillBlock("zz"), fillBlock(resource.DefaultBus), b.turnOver}
	var nextAt int
	file, err := takeSlowly(t, config, func(received int) {
		if received > max(nextAt, headerSize) && len(steps) > 0 {
			steps[0]()
			steps, nextAt = steps[1:], received+1000
		}
	})
	ok(t, err)
	if cuts := decode(file).manifest.Cut; cuts < 2 {
		t.Errorf("it made %d cuts", cuts)
	}
	restored := restore(t, file, embedded(t))
	restored.awaitStatus("evicted", "account for every event", func(s resource.Status) bool {
		return s.Lag == 0 && s.Lost == nil && s.Matched == 10 && s.Backlog+s.DeadLetters >= s.Matched
	})
	restored.wantNoDamage()
}

func TestAStoreWithGapsIsBackedUpWithThem(t *testing.T) {
	t.Parallel()
	config := external(t)
	b := start(t, config)
	var positions []resource.Position
	for range 4 {
		positions = append(positions, b.publish(resource.DefaultBus, 1, 10))
	}
	conn := must(nats.Connect(config.URL))
	defer conn.Close()
	js := must(jetstream.New(conn))
	for info := range js.ListStreams(t.Context(), jetstream.WithStreamListSubject("eventbus.log.*")).Info() {
		// The other log is the system's.
		if info.State.LastSeq >= positions[3].Seq() {
			ok(t, must(js.Stream(t.Context(), info.Config.Name)).DeleteMsg(t.Context(), positions[1].Seq()))
		}
	}

	target := embedded(t)
	must(tryRestore(t.Context(), b.backup(), target, noProgress))
	if found := findings(t, target); !strings.Contains(found, "the log lacks 1 of its messages, from "+positions[1].String()) {
		t.Errorf("the findings are %q", found)
	}
	start(t, target).Do("GET", "/buses/default/events/"+positions[3].String(), "").Want(200)
}

func TestABusWithoutItsRecordIsNotLeftOutSilently(t *testing.T) {
	t.Parallel()
	config := external(t)
	b := start(t, config)
	b.Do("PUT", "/buses/orders", "{}").Want(201)
	b.publish("orders", 1, 10)
	b.Stop()
	st := must(store.Open(t.Context(), config))
	defer st.Close()
	_, err := takeSlowly(t, config, func(int) { ok(t, st.Catalog.Forget(t.Context(), "bus.orders")) })
	wantError(t, err, "in 12 tries; in the last, the stream EVENTBUS_LOG_")

	must(st.Catalog.Put(t.Context(), "bus.orders", []byte("{"), 0))
	file, err := takeSlowly(t, config, func(int) {})
	wantError(t, err, "bus.orders cannot be read")
	_, err = tryRestore(t.Context(), file, embedded(t), noProgress)
	wantError(t, err, "the bus gave the backup up: the catalog's record bus.orders")
}

func TestStalledDownloadsAreLimitedAndDoNotOutlastAStop(t *testing.T) {
	t.Parallel()
	b := start(t, embedded(t))
	for range 5 {
		b.publish(resource.DefaultBus, 8, 900_000) // It is more than the sockets' buffers hold.
	}
	var stalled []io.Reader
	for range 2 {
		response := must(http.ReadResponse(bufio.NewReader(b.Dial("GET /backup HTTP/1.1\r\nHost: localhost\r\n\r\n")), nil)) //nolint:bodyclose // Its connection is closed.
		stalled = append(stalled, response.Body)
	}
	b.Do("GET", "/backup", "").Want(429, "2 backups at once")
	b.publish(resource.DefaultBus, 1, 10)
	b.Do("GET", "/metrics", "").Want(200, `eventbus_backups_total{outcome="refused"} 1`, `eventbus_backups_total{outcome="finished"} 0`)

	// One client reads on when the bus begins to stop, and is told why. The other never does.
	var stopping sync.WaitGroup
	stopping.Go(b.Stop)
	apptest.Eventually(t, "the stop to begin", func() bool { return b.client.Ready(t.Context()) != nil })
	_, err := must(backupfile.NewReader(stalled[0])).Each(func(backupfile.Record) error { return nil })
	if !errors.Is(err, io.ErrUnexpectedEOF) { // On a busy machine, the bus may not have waited for it.
		wantError(t, err, "shutting down")
	}
	stopping.Wait()
	if n := strings.Count(b.Log(), "a backup has failed"); n != 2 {
		t.Errorf("%d backups had ended when the bus had stopped", n)
	}
}
