package natssource

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

func TestBatchesAreBoundedAndInOrder(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(2*maxBatch, 1)
	u.publish(8, maxBatchBytes/3)
	u.publish(2, maxBatchBytes+1)
	u.publish(2, 1)
	const total = 2*maxBatch + 12
	var seen record
	var batches atomic.Int64
	r := u.reader(Target{})
	run(t, r, func(ctx context.Context, batch []Message) (int, error) {
		size := 0
		for _, m := range batch {
			size += len(m.Data)
		}
		if batches.Add(1); len(batch) > maxBatch || len(batch) > 1 && size > maxBatchBytes {
			t.Errorf("a batch has %d messages with %d bytes", len(batch), size)
		}
		return seen.handle(ctx, batch)
	})
	seen.want(t, 1, total)
	if batches.Load() > 12 {
		t.Errorf("the backlog took %d batches", batches.Load())
	}
	u.publish(1, 1)
	seen.want(t, 1, total+1)
	eventually(t, "nothing to be pending", func() bool { return r.Status().Pending == 0 && r.Status().State == resource.ReaderReading })
}

func TestOnlyWhatIsHandledIsAcknowledged(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(10, 1)
	var seen record
	var full atomic.Bool
	full.Store(true)
	r := u.reader(Target{})
	run(t, r, func(ctx context.Context, batch []Message) (int, error) {
		if !full.Load() {
			return seen.handle(ctx, batch)
		}
		done, err := seen.handle(ctx, batch[:4-len(seen.got())])
		return done, errors.Join(err, errors.New("the disk is full"))
	})
	awaitFailing(t, r, "the disk is full")
	if info := must(u.js.ConsumerInfo("ORDERS", consumer)); info.AckFloor.Stream != 4 || info.NumAckPending != 6 {
		t.Errorf("the consumer is %+v", info)
	}
	u.publish(5, 1)
	eventually(t, "the count to grow", func() bool { return r.Status().Pending == 11 })
	full.Store(false)
	seen.want(t, 1, 15)
}

func TestWhatAnEarlierReaderLeftComesFirst(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(10, 1)
	var lost, seen record
	first := u.reader(Target{})
	stop := run(t, first, func(ctx context.Context, batch []Message) (int, error) {
		_, err := lost.handle(ctx, batch)
		return 0, errors.Join(err, errors.New("crashing"))
	})
	awaitFailing(t, first, "crashing")
	stop()
	// A second crash, during recovery, has the server repeat the later messages before the earlier ones.
	must(must(u.js.PullSubscribe("", consumer, nats.Bind("ORDERS", consumer))).Fetch(3, nats.MaxWait(patience)))
	u.publish(10, 1)
	run(t, u.reader(Target{}), seen.handle)
	if again, before := seen.want(t, 1, 20)[0], lost.got()[0]; again.ID != before.ID || !again.Time.Equal(before.Time) {
		t.Errorf("%+v came again as %+v", before, again)
	}
}

// Two readers that overlap in a handover each drop a batch that is not the next one for them.
func TestSeveralBatchesThatWereLeftKeepTheirOrder(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(2*maxBatch+1, 1)
	r := u.reader(Target{})
	must(u.js.AddConsumer("ORDERS", &nats.ConsumerConfig{Durable: consumer, AckPolicy: nats.AckExplicitPolicy, AckWait: r.ackWait}))
	must(must(u.js.PullSubscribe("", consumer, nats.Bind("ORDERS", consumer))).Fetch(2*maxBatch, nats.MaxWait(patience)))
	var seen record
	run(t, r, seen.handle)
	seen.want(t, 1, 2*maxBatch+1)
}

func TestAStopDuringABatchRepeatsNothing(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(10, 1)
	var seen record
	begun := make(chan struct{})
	stop := run(t, u.reader(Target{}), func(ctx context.Context, batch []Message) (int, error) {
		close(begun)
		<-ctx.Done()
		return seen.handle(ctx, batch)
	})
	<-begun
	stop()
	u.publish(1, 1)
	run(t, u.reader(Target{}), seen.handle)
	seen.want(t, 1, 11)
}

func TestLostAcknowledgementsRepeatNothing(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(maxBatch+10, 1)
	var seen record
	drop := sync.OnceFunc(u.dropReaders)
	run(t, u.reader(Target{}), func(ctx context.Context, batch []Message) (int, error) {
		drop()
		return seen.handle(ctx, batch)
	})
	u.awaitAcknowledged(maxBatch + 10)
	seen.want(t, 1, maxBatch+10)
}

func TestNoMessageHoldsUpTheNext(t *testing.T) {
	u := startUpstream(t, &server.Options{MaxPayload: 8 << 20}, nats.StreamConfig{})
	u.publish(1, 1)
	u.publish(1, 7<<20)
	// An empty message with this header looks like a notice from the server.
	must(u.js.PublishMsg(&nats.Msg{Subject: "orders.eu", Header: nats.Header{"Status": {"404"}}}))
	u.publish(1, 1)
	var seen record
	run(t, u.reader(Target{}), seen.handle)
	got := seen.want(t, 1, 4)
	if got[1].Unreadable == nil || !got[1].Unreadable.TooLarge || got[2].Header.Get("Status") != "404" || got[3].Unreadable != nil {
		t.Errorf("got %+v", got)
	}
	u.awaitAcknowledged(4)
}

func TestSubjectAndStart(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(3, 1)
	from := time.Now()
	must(u.js.Publish("orders.us", nil))
	u.publish(2, 1)
	var seen record
	stop := run(t, u.reader(Target{Subject: "orders.eu", From: from}), seen.handle)
	seen.want(t, 5, 6)
	stop()
	run(t, u.reader(Target{Subject: "orders.*"}), seen.handle)
	// Until then the server may pass over a message for good, by the old subject.
	eventually(t, "the new subject", func() bool { return must(u.js.ConsumerInfo("ORDERS", consumer)).Config.FilterSubject == "orders.*" })
	must(u.js.Publish("orders.us", nil))
	seen.want(t, 5, 7)
}

func TestADeletedConsumerIsMadeAgainWhereItWas(t *testing.T) {
	for name, retention := range map[string]nats.RetentionPolicy{"limits": nats.LimitsPolicy, "work queue": nats.WorkQueuePolicy} {
		t.Run(name, func(t *testing.T) {
			u := startUpstream(t, &server.Options{}, nats.StreamConfig{Retention: retention})
			u.publish(3, 1)
			var seen record
			r := u.reader(Target{})
			run(t, r, seen.handle)
			u.publish(1, 1)
			u.awaitAcknowledged(4)
			if err := u.js.DeleteConsumer("ORDERS", consumer); err != nil {
				t.Fatal(err)
			}
			u.publish(2, 1)
			seen.want(t, 1, 6)
		})
	}
}

func TestAStreamThatIsMadeAnewIsReadFromItsStart(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	u.publish(1, 1)
	var seen record
	r := u.reader(Target{})
	run(t, r, seen.handle)
	u.awaitAcknowledged(1)
	if err := u.js.DeleteStream("ORDERS"); err != nil {
		t.Fatal(err)
	}
	awaitFailing(t, r, "the server has no stream ORDERS")
	u.addStream(nats.StreamConfig{})
	u.publish(1, 1)
	u.awaitAcknowledged(1)
	if got := seen.got(); len(got) != 2 || got[0].ID == got[1].ID {
		t.Errorf("got %+v", got)
	}
}

func TestAConsumerThatCouldLoseMessagesIsCorrected(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	must(u.js.AddConsumer("ORDERS", &nats.ConsumerConfig{Durable: consumer, AckPolicy: nats.AckExplicitPolicy, MaxDeliver: 1, MaxAckPending: 2, HeadersOnly: true}))
	u.publish(5, 1)
	var seen record
	run(t, u.reader(Target{}), seen.handle)
	if got, config := seen.want(t, 1, 5), must(u.js.ConsumerInfo("ORDERS", consumer)).Config; len(got[0].Data) != 1 || config.MaxDeliver != -1 {
		t.Errorf("got %+v from %+v", got[0], config)
	}
}

func TestRemove(t *testing.T) {
	u := startUpstream(t, &server.Options{}, nats.StreamConfig{})
	must(u.js.AddConsumer("ORDERS", &nats.ConsumerConfig{Durable: consumer, AckPolicy: nats.AckExplicitPolicy}))
	for range 2 {
		if err := u.reader(Target{}).Remove(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := u.js.ConsumerInfo("ORDERS", consumer); !errors.Is(err, nats.ErrConsumerNotFound) {
		t.Errorf("asking for the consumer gives %v", err)
	}
}

func TestFailuresNameTheirRemedy(t *testing.T) {
	// These are the permissions that docs/nats-sources.md lists.
	needed := []string{
		"$JS.API.STREAM.INFO.ORDERS", "$JS.API.CONSUMER.INFO.ORDERS.*", "$JS.API.CONSUMER.CREATE.ORDERS.>",
		"$JS.API.CONSUMER.DELETE.ORDERS.*", "$JS.ACK.>", "$JS.API.CONSUMER.MSG.NEXT.ORDERS.*",
	}
	user := func(name string, publish []string) *server.User {
		return &server.User{Username: name, Password: "s3cret", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}}}}
	}
	login := func(name, secret string) *delivery.Credential {
		return &delivery.Credential{Type: delivery.Plain, Identifier: name, Secret: secret}
	}
	u := startUpstream(t, &server.Options{Users: []*server.User{
		{Username: "admin", Password: "admin"}, user("bus", needed), user("onlooker", needed[:len(needed)-1]),
	}}, nats.StreamConfig{Retention: nats.WorkQueuePolicy})
	u.publish(1, 1)
	var seen record
	fails := func(r *Reader, text string) {
		t.Helper()
		defer run(t, r, seen.handle)()
		if awaitFailing(t, r, text); strings.Contains(r.Status().Error, "s3cret") {
			t.Errorf("the error has the secret: %s", r.Status().Error)
		}
	}
	target := Target{Credential: login("bus", "s3cret")}
	publicOnly := u.reader(target)
	publicOnly.dialer = natsconn.NewDialer(natsconn.Config{})
	fails(publicOnly, "--allow-sink")
	fails(u.reader(Target{Credential: login("bus", "s3cret2")}), "check credential")
	fails(u.reader(Target{Credential: target.Credential, From: time.Now()}), "set start to earliest")
	fails(u.reader(Target{Credential: login("onlooker", "s3cret")}), "publish on $JS.API.CONSUMER.MSG.NEXT.ORDERS.reader")

	stop := run(t, u.reader(target), seen.handle)
	u.awaitAcknowledged(1)
	stop()
	if err := u.reader(target).Remove(t.Context()); err != nil {
		t.Fatal(err)
	}
	must(u.js.AddConsumer("ORDERS", &nats.ConsumerConfig{Durable: "other", AckPolicy: nats.AckExplicitPolicy}))
	fails(u.reader(target), "another consumer takes these messages")
}
