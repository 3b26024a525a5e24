//go:build unix && !race

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
)

// inAccount returns the settings of a server that puts every client into one account.
func inAccount(account string) string {
	return "no_auth_user: bus\naccounts {BUS {users: [{user: bus}], " + account + "}}"
}

func startLimitedNATS(t *testing.T, settings, limits string) *natsServer {
	server := newNATS(t, "nats", settings)
	server.jetStream = "limits {" + limits + "}"
	server.start(t)
	return server
}

func startReplicaOn(t *testing.T, server *natsServer, flags ...string) *replica {
	r := newReplica(t, "bus", append([]string{"--nats-url", server.url()}, flags...)...)
	r.start(t)
	return r
}

func turnedDown(err error, status int, reason string) error {
	p, ok := errors.AsType[*client.Problem](err)
	return expect(ok && p.Status == status && strings.Contains(p.Detail, reason), "want a %d that says %q, got %v", status, reason, err)
}

func (r *replica) awaitDeadLettersOf(t *testing.T, id string, events []cloudEvent) []resource.DeadLetter {
	t.Helper()
	status := r.awaitStatus(t, id, "have nothing waiting", func(s resource.Status) bool { return s.Matched >= uint64(len(events)) && s.Backlog == 0 })
	check(t, expect(checkSums(t, status) == 0, "events were lost: %s", must(json.Marshal(status))))
	letters := r.deadLetters(t, id)
	check(t, expect(len(letters) == len(events), "there are %d dead letters of %d", len(letters), len(events)))
	for _, e := range events {
		check(t, expect(slices.ContainsFunc(letters, func(l resource.DeadLetter) bool { return l.Event.ID() == e.ID }), "%s is no dead letter", e.ID))
	}
	return letters
}

// fillAccount uses up the account's storage with a stream of its own, but for about so many bytes.
func (n *natsServer) fillAccount(t *testing.T, spare int) (empty func()) {
	check(t, n.observe(func(ctx context.Context, js jetstream.JetStream) error {
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"other"}})
		return err
	}))
	await(t, func() error {
		return n.observe(func(ctx context.Context, js jetstream.JetStream) error {
			for {
				account, err := js.AccountInfo(ctx)
				if err != nil {
					return err
				}
				excess := int(account.Limits.MaxStore) - int(account.Store) - spare
				if excess <= 0 {
					return nil
				}
				if _, err := js.Publish(ctx, "other", make([]byte, min(excess, 1_000_000))); err != nil {
					return err
				}
			}
		})
	})
	return func() {
		check(t, n.observe(func(ctx context.Context, js jetstream.JetStream) error { return js.DeleteStream(ctx, "OTHER") }))
	}
}

func TestAFullAccountLosesNoDeadLetter(t *testing.T) {
	begin(t)
	server := startLimitedNATS(t, inAccount("jetstream {max_file: 40MB}"), "")
	r := startReplicaOn(t, server, "--max-store", "32MiB")
	r.subscribe(t, "{name: doomed, sink: %q}", newSink(t).url+"doomed")
	_, err := r.Pause(t.Context(), "doomed")
	check(t, err)
	events := poisoned(numbered("large", 21, 30<<10))
	r.publish(t, resource.DefaultBus, events)
	r.awaitStatus(t, "doomed", "hold the events", func(s resource.Status) bool { return s.Backlog == uint64(len(events)) })
	empty := server.fillAccount(t, 175<<10)
	_, err = r.Resume(t.Context(), "doomed")
	check(t, err)

	r.awaitStatus(t, "doomed", "name the cause", func(s resource.Status) bool {
		return strings.Contains(string(must(json.Marshal(s))), "the store is full: the NATS account")
	})
	_, err = r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("refused", 1, 200<<10))))
	check(t, refusal(err, "the NATS account has used up its storage"))

	empty()
	r.awaitDeadLettersOf(t, "doomed", events)
}

// TestNATSBatches writes through the store itself, since nothing outside can say which events are given up together.
func TestNATSBatches(t *testing.T) {
	begin(t)
	// Each fits by itself, and the last one still fits when the large ones no longer do.
	var labels []uint64
	var chunks [][]byte
	var records []store.DeadRecord
	for n, e := range append(numbered("large", 20, 30<<10), numbered("small", 1, 0)...) {
		ev := must(event.Parse(must(json.Marshal(e))))
		labels, chunks = append(labels, uint64(n)), append(chunks, []byte(e.Data))
		records = append(records, store.DeadLetter{Subscription: 7, Position: resource.At(1, n), Item: store.Item{Event: ev}})
	}
	shard := store.ShardID{Bus: 1}
	open := func(t *testing.T, server *natsServer) *store.Store {
		s, err := store.Open(t.Context(), store.Config{URL: server.url(), MaxBytes: 32 << 20})
		check(t, err)
		t.Cleanup(func() { check(t, s.Close()) })
		return s
	}
	wantExactly := func(t *testing.T, s *store.Store, chunkSeqs, letterSeqs []uint64) {
		t.Helper()
		for n, seq := range chunkSeqs {
			_, err := s.LoadChunk(t.Context(), seq, labels[n])
			check(t, err)
		}
		for n, seq := range letterSeqs {
			letter, err := s.DeadLetters(shard).Letter(t.Context(), 7, resource.At(1, n))
			check(t, errors.Join(err, expect(letter.Seq == seq, "letter %d is at %d, not at %d", n, letter.Seq, seq)))
		}
		backlog, dead, err := s.Usage(t.Context())
		check(t, errors.Join(err, expect(int(backlog.Messages) == len(chunkSeqs) && int(dead.Messages) == len(letterSeqs),
			"%d chunks and %d letters were reported, and %d and %d are stored", len(chunkSeqs), len(letterSeqs), backlog.Messages, dead.Messages)))
	}
	wantFull := func(t *testing.T, seqs []uint64, err error) {
		t.Helper()
		check(t, expect(len(seqs) == 5 && errors.Is(err, store.ErrServerFull), "want the 5 that fit and a full account, got %d and %v", len(seqs), err))
	}

	t.Run("full-account", func(t *testing.T) {
		server := startLimitedNATS(t, inAccount("jetstream {max_file: 12MB}"), "")
		s := open(t, server)
		empty := server.fillAccount(t, 175<<10)
		letterSeqs, err := s.DeadLetters(shard).Save(t.Context(), records)
		wantFull(t, letterSeqs, err)
		wantExactly(t, s, nil, letterSeqs)

		empty()
		server.fillAccount(t, 175<<10)
		chunkSeqs, err := s.SaveChunks(t.Context(), shard, labels, chunks)
		wantFull(t, chunkSeqs, err)
		wantExactly(t, s, chunkSeqs, letterSeqs)
	})

	t.Run("max_msgs", func(t *testing.T) {
		s := open(t, startLimitedNATS(t, "", "batch {max_msgs: 3}"))
		letterSeqs, err := s.DeadLetters(shard).Save(t.Context(), records)
		check(t, err)
		chunkSeqs, err := s.SaveChunks(t.Context(), shard, labels, chunks)
		check(t, err)
		check(t, expect(len(letterSeqs) == len(records) && len(chunkSeqs) == len(chunks), "not all were stored"))
		wantExactly(t, s, chunkSeqs, letterSeqs)
	})
}

func TestNATSLimits(t *testing.T) {
	begin(t)
	for _, c := range []struct{ name, settings, limits string }{
		{name: "max_payload", settings: inAccount("jetstream: enabled, limits {max_payload: 256KB}")},
		{name: "max_streams", settings: inAccount("jetstream {max_streams: 3}")},
		{name: "max_bytes_required", settings: inAccount("jetstream {max_bytes_required: true}")},
		{name: "disk_max_stream_bytes", settings: inAccount("jetstream {disk_max_stream_bytes: 1MB}")},
		{name: "duplicate_window", limits: `duplicate_window: "10s"`},
	} {
		t.Run("a-start-names-"+c.name, func(t *testing.T) {
			newReplica(t, "refused", "--nats-url", startLimitedNATS(t, c.settings, c.limits).url()).refusesToStart(t, c.name)
		})
	}

	t.Run("a-limit-that-is-lowered", func(t *testing.T) {
		server := startLimitedNATS(t, "", "")
		r := startReplicaOn(t, server)
		config, err := os.ReadFile(server.configFile)
		check(t, errors.Join(err, os.WriteFile(server.configFile, append(config, "max_payload: 600KB"...), 0o600)))
		server.signal(t, syscall.SIGHUP)
		server.awaitLog(t, "Reloaded server configuration")

		// The client reconnects if it finds the socket closed, and gives up for good if it reads the server's reason first.
		await(t, func() error {
			if !r.running() {
				check(t, expect(r.exitCode(t) == 1 && strings.Contains(r.log(), "for good: nats: Maximum Payload"), "the replica ended without the cause"))
				r.start(t)
			}
			_, err := r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("large", 1, 700<<10))))
			check(t, expect(err != nil, "an event that NATS has refused was accepted"))
			return turnedDown(err, http.StatusRequestEntityTooLarge, fmt.Sprint(596<<10))
		})
		r.publish(t, resource.DefaultBus, numbered("fits", 1, 590<<10))
	})

	t.Run("requests", func(t *testing.T) {
		r := startReplicaOn(t, startLimitedNATS(t,
			inAccount("jetstream {max_streams: 11}, limits {max_payload: 600KB}"), `duplicate_window: "1m"`))

		_, err := r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("large", 1, 700<<10))))
		check(t, turnedDown(err, http.StatusRequestEntityTooLarge, fmt.Sprint(596<<10)))
		r.publish(t, resource.DefaultBus, numbered("fits", 1, 590<<10))

		// The server's duplicate_window does not bound a dedupwindow.
		_, err = r.PutBus(t.Context(), "one", resource.BusSettings{DedupWindow: timetext.Duration(time.Hour)})
		check(t, err)
		_, err = r.PutBus(t.Context(), "two", resource.BusSettings{})
		check(t, turnedDown(err, http.StatusConflict, "max_streams"))
	})
}

// A leaf node drops its link when a message passes max_payload, as a large one does in the base64 of a leader's reply.
func TestThroughALeafNode(t *testing.T) {
	begin(t)
	hubs := byForm(func(t *testing.T) natsCluster { return natsCluster{newNATS(t, "hub", "")} }, newNATSCluster)(t)
	hubs[0].settings += "\nleafnodes {listen: \"127.0.0.1:-1\", no_advertise: true}"
	// This lets the requests to JetStream cross the link.
	const passThrough = "\ndefault_js_domain {\"$G\": \"\"}"
	for _, hub := range hubs {
		hub.settings += passThrough
	}
	hubs.start(t)
	leaf := newNATS(t, "leaf", fmt.Sprintf("leafnodes {remotes: [{url: \"nats://%s\"}]}"+passThrough,
		hubs[0].awaitLog(t, `Listening for leafnode connections on (\S+)\n`)[1]))
	leaf.dir = ""
	leaf.start(t)
	r := startReplicaOn(t, leaf, "--replicas", fmt.Sprint(len(hubs)))

	sink := newSink(t)
	r.subscribe(t, "{name: all, sink: %q}", sink.url+"all")
	largest := 1<<20 - 4<<10 - 200
	events := poisoned(append(numbered("large", byForm(3, 30), 900<<10), numbered("largest", 1, largest)...))
	for n := range events {
		r.publish(t, resource.DefaultBus, events[n:n+1])
	}
	for _, letter := range r.awaitDeadLettersOf(t, "all", events) {
		trace, err := r.Trace(t.Context(), resource.DefaultBus, letter.Position, "all", 1)
		check(t, err)
		check(t, expect(trace.Subscriptions[0].Outcome == resource.DeadLettered, "the trace of %s says %+v", letter.Position, trace.Subscriptions))
	}
	r.stop(t)
	r.start(t)
	r.awaitDeadLettersOf(t, "all", events)
	for _, server := range append(hubs, leaf) {
		check(t, expect(!strings.Contains(strings.ToLower(server.log()), "maximum payload"), "%s has dropped the link", server.name))
	}
}
