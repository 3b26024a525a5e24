package backup_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/client"
	cloudevent "github.com/eventbus/eventbus/pkg/event"
)

var backups = flag.Int("backups", 2, "how many backups TestBackupsUnderLoad takes of each kind of store")

const (
	// The log of the small bus turns over many times, and evicts what its paused subscription waits for.
	smallBus  = "small"
	orderKeys = 4
)

// loaded has the settings of the subscriptions, by their names. The sink knows them by those too.
var loaded = map[string]struct{ bus, settings string }{
	"healthy":  {resource.DefaultBus, ""},
	"failing":  {resource.DefaultBus, "delivery: {retry: {attempts: 1000, backoff: 20ms, maxbackoff: 100ms}}"},
	"paused":   {resource.DefaultBus, ""},
	"ordered":  {resource.DefaultBus, "delivery: {orderby: subject, retry: {backoff: 5ms, maxbackoff: 5ms}}"},
	"rejected": {resource.DefaultBus, ""},
	"pulled":   {resource.DefaultBus, ""},
	"quick":    {smallBus, ""},
	"evicted":  {smallBus, ""},
}

// A ledger is the sink, and knows which event reached which subscription when. Events go by their numbers.
type ledger struct {
	mu       sync.Mutex
	accepted map[string]int // by bus, how many
	arrivals map[string][]arrival
	refused  map[string]map[int]bool
	// healed makes the sink take everything.
	healed bool
}

type arrival struct {
	number int
	at     time.Time
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var e struct {
		Number int `json:"id,string"`
	}
	if json.NewDecoder(r.Body).Decode(&e) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(l.take(path.Base(r.URL.Path), e.Number))
}

func (l *ledger) take(subscription string, number int) (status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.refused[subscription][number]
	switch {
	case l.healed:
	case subscription == "failing", subscription == "ordered" && first && number%29 == 0:
		status = http.StatusServiceUnavailable
	case subscription == "rejected" && first && number%7 == 0:
		status = http.StatusBadRequest
	}
	if status != 0 {
		l.refused[subscription][number] = true
		return status
	}
	l.arrivals[subscription] = append(l.arrivals[subscription], arrival{number, time.Now()})
	return http.StatusNoContent
}

func (l *ledger) acceptedSoFar() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.accepted)
}

// heal returns the arrivals so far, and forgets them.
func (l *ledger) heal() map[string][]arrival {
	l.mu.Lock()
	defer l.mu.Unlock()
	earlier := l.arrivals
	l.healed, l.arrivals = true, map[string][]arrival{}
	return earlier
}

func (l *ledger) arrived(subscription string) []arrival {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.arrivals[subscription])
}

// keep repeats each job, in a goroutine of its own, until stop is called.
func keep(t *testing.T, jobs ...func(context.Context) error) (stop func()) {
	running, end := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for _, job := range jobs {
		all.Go(func() {
			// The pause leaves the processors to the bus.
			for pace := time.NewTicker(10 * time.Millisecond); running.Err() == nil; <-pace.C {
				if err := job(running); err != nil && running.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		end()
		all.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func (l *ledger) produce(b bus, to string, count, size int) func(context.Context) error {
	return func(ctx context.Context) error {
		var events []cloudevent.Event
		next := l.acceptedSoFar()[to]
		for n := next; n < next+count; n++ {
			events = append(events, must(cloudevent.Parse(fmt.Appendf(nil, `{"id":"%d","source":"/","type":"t","subject":"%d","data":%q}`, n, n%orderKeys, noise(size)))))
		}
		if _, err := b.client.Publish(ctx, to, events...); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.accepted[to] += count
		return nil
	}
}

func (l *ledger) work(b bus) func(context.Context) error {
	return func(ctx context.Context) error {
		received, err := b.client.Receive(ctx, "pulled", client.ReceiveOptions{Max: 100, Wait: 100 * time.Millisecond, Lease: time.Second})
		var receipts []string
		for _, m := range received.Messages {
			var number int
			must(fmt.Sscan(m.Event.ID(), &number))
			l.take("pulled", number)
			receipts = append(receipts, m.Receipt)
		}
		if len(receipts) > 0 {
			_, err = b.client.Ack(ctx, "pulled", receipts)
		}
		return err
	}
}

func redrive(b bus, id string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := b.client.RedriveWhere(ctx, id, client.DeadLetterQuery{})
		return err
	}
}

// churn makes and deletes a bus, and a subscription that has a dead letter.
func churn(b bus, sink string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := b.client.PutBus(ctx, "fleeting", resource.BusSettings{MaxBytes: 1 << 20})
		if err == nil {
			_, err = b.client.CreateSubscriptionJSON(ctx, fmt.Appendf(nil, `{"name":"fleeting","bus":"fleeting","sink":%q}`, sink))
		}
		if err == nil {
			_, err = b.client.Publish(ctx, "fleeting", must(cloudevent.Parse([]byte(event("1", 10)))))
		}
		if err == nil {
			_, err = b.client.DeleteSubscription(ctx, "fleeting", 0)
		}
		if err == nil {
			_, err = b.client.DeleteBus(ctx, "fleeting")
		}
		return err
	}
}

// A taken backup has what was accepted before it began.
type taken struct {
	client.Backup
	file     []byte
	accepted map[string]int
}

func TestBackupsUnderLoad(t *testing.T) {
	for name, stores := range map[string][2]func(*testing.T) store.Config{
		"embedded to external": {embedded, external},
		"external to embedded": {external, embedded},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &ledger{accepted: map[string]int{}, arrivals: map[string][]arrival{}, refused: map[string]map[int]bool{}}
			all := l.takeUnderLoad(t, stores[0](t))
			original := l.heal()
			for _, one := range all {
				l.verify(t, one, original, restore(t, one.file, stores[1](t)))
			}
		})
	}
}

func (l *ledger) takeUnderLoad(t *testing.T, config store.Config) (all []taken) {
	sink, refusing := httptest.NewServer(l), apptest.NewSink(t)
	t.Cleanup(sink.Close)
	refusing.Answer(http.StatusBadRequest, "")
	b := start(t, config)
	b.Do("PUT", "/buses/"+smallBus, `{"maxbytes": 1048576, "shards": 2}`).Want(201)
	for id, s := range loaded {
		l.refused[id] = map[int]bool{}
		destination := "sink: " + sink.URL + "/" + id
		if id == "pulled" {
			destination = "protocol: PULL"
		}
		b.Subscribe(fmt.Sprintf("name: %s\nbus: %s\n%s\n%s", id, s.bus, destination, s.settings))
	}
	must(b.client.Pause(t.Context(), "paused"))
	must(b.client.Pause(t.Context(), "evicted"))
	stop := keep(t, l.produce(b, resource.DefaultBus, 10, 20), l.produce(b, smallBus, 1, 40_000), l.work(b), redrive(b, "rejected"), churn(b, refusing.URL))

	b.awaitStatus("evicted", "lose events to the log's limit", func(s resource.Status) bool { return s.DeadLetters > 0 })
	for range *backups {
		// That is enough for a chunk of the backlog to be stored before the first backup.
		goal := max(l.acceptedSoFar()[resource.DefaultBus]+200, 800)
		apptest.Eventually(t, "more events", func() bool { return l.acceptedSoFar()[resource.DefaultBus] >= goal })
		var file bytes.Buffer
		accepted := l.acceptedSoFar()
		result, err := b.client.Backup(t.Context(), &file, nil)
		ok(t, err)
		all = append(all, taken{result, file.Bytes(), accepted})
	}
	stop()
	b.wantNoDamage()
	b.Stop()
	return all
}

// verify waits until every subscription has had every event: from the original before the backup's moment, or from the
// restored bus.
func (l *ledger) verify(t *testing.T, backup taken, original map[string][]arrival, b bus) {
	// A redrive goes only as fast as its log may turn over.
	b.Do("PUT", "/buses/"+smallBus, `{"maxbytes": 268435456}`).Want(200)
	must(b.client.Resume(t.Context(), "paused"))
	must(b.client.Resume(t.Context(), "evicted"))
	must(b.client.Resume(t.Context(), "failing"))
	stop := keep(t, l.work(b), redrive(b, "rejected"), redrive(b, "evicted"), redrive(b, "quick"))
	for id, s := range loaded {
		before := slices.DeleteFunc(slices.Clone(original[id]), func(a arrival) bool { return a.at.After(backup.Time) })
		apptest.Eventually(t, id+" to get every event", func() bool {
			missing := backup.accepted[s.bus]
			seen := map[int]bool{}
			for _, a := range slices.Concat(before, l.arrived(id)) {
				if a.number < backup.accepted[s.bus] && !seen[a.number] {
					seen[a.number] = true
					missing--
				}
			}
			return missing == 0
		})
		if status := b.Status(id); status.Lost != nil {
			t.Errorf("%s has lost %+v", id, *status.Lost)
		}
	}
	stop()
	b.wantNoDamage()
	b.Stop()
	latest := map[int]int{}
	for _, a := range l.heal()["ordered"] {
		if a.number < latest[a.number%orderKeys] {
			t.Fatalf("event %d came after event %d of its key", a.number, latest[a.number%orderKeys])
		}
		latest[a.number%orderKeys] = a.number
	}
}
