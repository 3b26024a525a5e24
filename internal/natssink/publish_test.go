package natssink_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/pkg/delivery"
)

func TestBinding(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{})
	pool, received := newPool(t, loopback), subscribe(connect(t, s), "orders")
	const (
		required = `"specversion":"1.0","id":"1","source":"/shop","type":"order"`
		parent   = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		spaced   = `{ "b": 1.50,` + "\r\n" + ` "a": 1e3 }`
	)
	for _, c := range []struct {
		name        string
		mode        delivery.Mode
		event, data string
		headers     map[string]string
	}{
		{"structured", delivery.Structured, `,"data":` + spaced, "{" + required + `,"data":` + spaced + "}",
			map[string]string{"Content-Type": "application/cloudevents+json; charset=utf-8"}},
		{"JSON", delivery.Binary, `,"time":"2026-01-02T03:04:05.10+01:00","count":7,"data":` + spaced, spaced,
			map[string]string{"ce-datacontenttype": "application/json", "ce-time": "2026-01-02T03:04:05.10+01:00", "ce-count": "7"}},
		{"bytes", delivery.Binary, `,"data_base64":"AP8NClBJTkcNCg=="`, "\x00\xff\r\nPING\r\n", map[string]string{}},
		{"encoded values", delivery.Binary, `,"subject":" 5% \"€\" Nats-Rollup: all","datacontenttype":"text/csv; header=\"a\"","data":"x"`, "x",
			map[string]string{"ce-subject": "%205%25%20%22%E2%82%AC%22%20Nats-Rollup:%20all", "ce-datacontenttype": "text/csv;%20header=%22a%22"}},
		{"an event as data", delivery.Binary, `,"datacontenttype":"application/cloudevents+json","data":{}`, "{}",
			map[string]string{"ce-datacontenttype": "application/cloudevents+json"}},
	} {
		m := messageOf("msg_1", "{"+required+c.event+"}")
		m.Attempt, m.Hops, m.TraceParent, m.TraceState = 2, 3, parent, "a=b"
		want := nats.Header{"Nats-Msg-Id": {"msg_1"}, "Eventbus-Attempt": {"2"}, "Eventbus-Hops": {"3"}, "traceparent": {parent}, "tracestate": {"a=b"}}
		if c.mode == delivery.Binary {
			want["ce-specversion"], want["ce-id"], want["ce-source"], want["ce-type"] = []string{"1.0"}, []string{"1"}, []string{"/shop"}, []string{"order"}
		} else {
			m.TraceState = "a=b\r\nNats-Rollup: all"
			want.Del("tracestate")
		}
		for name, value := range c.headers {
			want.Set(name, value)
		}
		must(publisher(pool, natssink.Target{URL: urlOf(s), Mode: c.mode}).Publish(t.Context(), "orders", m))
		if got := must(received.NextMsg(patience)); string(got.Data) != c.data || !reflect.DeepEqual(got.Header, want) || got.Reply != "" {
			t.Errorf("%s: got %q with %v and the reply subject %q\nwant %q with %v", c.name, got.Data, got.Header, got.Reply, c.data, want)
		}
	}
}

func TestJetStream(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStream: true})
	js := addStream(t, s, nats.StreamConfig{MaxMsgSize: 2000, MaxMsgs: 2, Discard: nats.DiscardNew})
	p := publisher(newPool(t, loopback), natssink.Target{URL: urlOf(s), JetStream: true, Mode: delivery.Binary})

	// The server looks for its header in the text of all of them, which nats.go writes in any order.
	m := messageOf("msg_1", `{"id": "Nats-Msg-Id:other", "source": "/shop", "type": "order"}`)
	if answer := must(p.Publish(t.Context(), "orders.new", m)); answer != "stream ORDERS, sequence 1" {
		t.Errorf("the first attempt gave %q", answer)
	}
	for range 20 {
		if answer := must(p.Publish(t.Context(), "orders.new", m)); answer != "stream ORDERS, sequence 1, which it had already" {
			t.Fatalf("a repeat gave %q", answer)
		}
	}
	wantRetry(t, send(p, "invoices.new"), "no stream takes the subject invoices.new", "jetstream to false")
	if _, err := p.Publish(t.Context(), "orders.new", sized("msg_2", 3000)); !natssink.IsFinal(err) || !strings.Contains(err.Error(), "max_msg_size") {
		t.Errorf("a message too large for the stream gave %v", err)
	}
	wantSent(t, p, "orders.new")
	wantRetry(t, send(p, "orders.new"), "JetStream refused the message: maximum messages exceeded")
	if stored := must(js.StreamInfo("ORDERS")).State.Msgs; stored != 2 {
		t.Errorf("the stream has %d messages", stored)
	}
}

func TestOnlyAStreamAcknowledges(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{})
	client, pool := connect(t, s), newPool(t, loopback)
	strays := []string{"", "ok", "{}", `{"stream": "A"}`, `{"seq": 1}`, `{"error": {"code": 500}}`, strings.Repeat("x", 500_000)}
	flushed(client, must(client.Subscribe("*", func(m *nats.Msg) {
		for _, stray := range strays {
			_ = m.Respond([]byte(stray))
		}
		if m.Subject == "stored" {
			_ = m.Respond([]byte(`{"stream": "LATE", "seq": 9}`))
		}
	})))
	answer, err := publisher(pool, natssink.Target{URL: urlOf(s), JetStream: true}).Publish(t.Context(), "stored", sized("1", 1))
	if answer != "stream LATE, sequence 9" {
		t.Errorf("an acknowledgement after stray replies gave %q, %v", answer, err)
	}
	impatient := publisher(pool, natssink.Target{URL: urlOf(s), JetStream: true, Timeout: brief})
	// On a busy machine the time may run out at an earlier step.
	for err = nil; err == nil || !strings.Contains(err.Error(), "no stream has acknowledged it"); {
		err = send(impatient, "plain")
		wantRetry(t, err, "timeout: no answer within 100ms")
	}
}

func TestMaxPayloadIsFinal(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{MaxPayload: 1000})
	p := publisher(newPool(t, loopback), natssink.Target{URL: urlOf(s)})
	if _, err := p.Publish(t.Context(), "orders", sized("1", 900)); !natssink.IsFinal(err) || !strings.Contains(err.Error(), "max_payload of 1000 bytes") {
		t.Errorf("got %v", err)
	}
	wantSent(t, p, "orders")
}

func TestADeniedSubjectFailsAlone(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{Users: []*server.User{{Username: "bus", Password: "s3cret", Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: []string{"open.>"}}, Subscribe: &server.SubjectPermission{Deny: []string{">"}},
	}}}})
	pool, target := newPool(t, loopback), natssink.Target{URL: urlOf(s), Credential: password("bus", "s3cret")}
	p := publisher(pool, target)
	var attempts sync.WaitGroup
	for i := range 200 {
		attempts.Go(func() {
			if err := send(p, fmt.Sprint("open.", i)); err != nil {
				t.Errorf("an allowed subject gave %v", err)
			}
		})
		attempts.Go(func() {
			subject := fmt.Sprint(`shut."é\.`, i%50)
			if err := send(p, subject); err == nil || natssink.IsFinal(err) || !strings.Contains(err.Error(), "publish on "+subject+";") {
				t.Errorf("%s gave %v", subject, err)
			}
		})
	}
	attempts.Wait()

	target.JetStream = true
	wantRetry(t, send(publisher(pool, target), "open.1"), "Permissions Violation for Subscription", "subscribe to _INBOX.>")
}

func TestAServerThatMisbehaves(t *testing.T) {
	t.Parallel()
	afterMessage := func(text string) func(peer) {
		return func(p peer) {
			p.admit()
			p.await("PING")
			p.say(text)
		}
	}
	for want, script := range map[string]func(peer){
		"does not speak NATS":                      func(p peer) { p.say("SSH-2.0-s3cret\r\n") },
		"a line of more than 16 KiB":               func(p peer) { p.say("INFO " + strings.Repeat(" ", 20_000)) },
		"does not speak NATS; check":               afterMessage("MSG a 1 999999999999999999\r\n"),
		"refused: no ******** here\ufffd[2J":       afterMessage("-ERR 'no s3cret here\x1b[2J'\r\nPONG\r\n"),
		"does not let this user publish on mapped": afterMessage("-ERR 'Permissions Violation for Publish to \"mapped\"'\r\nPONG\r\n"),
		"the server closed the connection": func(p peer) {
			afterMessage("")(p)
			p.Close()
		},
	} {
		pool := newPool(t, loopback)
		wantRetry(t, send(publisher(pool, natssink.Target{URL: startMock(t, script), Credential: password("bus", "s3cret")}), "orders"), want)
		waitForOpen(t, pool, 0)
	}
}

func TestEveryStepEndsWithTheAttempt(t *testing.T) {
	t.Parallel()
	for name, untilSilence := range map[string]func(peer){
		"greeting": func(peer) {},
		"TLS": func(p peer) {
			p.say(`INFO {"tls_required": true, "max_payload": 1}` + "\r\n")
			_, _ = p.in.Peek(1)
		},
		"sign-in": func(p peer) {
			p.say(greeting)
			p.await("PING")
		},
		"flush": func(p peer) {
			p.admit()
			p.await("PING")
		},
		"acknowledgement": func(p peer) {
			p.admit()
			p.await("PING")
			p.say("PONG\r\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, ending := range []string{"timeout", "cancel", "close"} {
				pool := newPool(t, loopback)
				ctx, cancel := context.WithCancel(t.Context())
				target := natssink.Target{JetStream: true, URL: startMock(t, func(p peer) {
					untilSilence(p)
					switch ending {
					case "cancel":
						cancel()
					case "close":
						pool.Close()
					}
				})}
				if ending == "timeout" {
					target.Timeout = brief
				}
				_, err := publisher(pool, target).Publish(ctx, "orders", sized("1", 1))
				switch {
				case ending == "timeout":
					wantRetry(t, err, "timeout: no answer within 100ms")
				case ending == "close":
					wantRetry(t, err, "the bus is stopping")
				case !errors.Is(err, context.Canceled):
					t.Errorf("a cancelled attempt gave %v", err)
				}
				if name != "acknowledgement" && pool.Open() != 0 {
					t.Errorf("the connection outlived a %s", ending)
				}
				cancel()
			}
		})
	}
}

func TestNothingGoesOutAfterItsAttemptHasFailed(t *testing.T) {
	t.Parallel()
	const attempts, size = 24, 1_000_000
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed, arrived := make(chan struct{}), make(chan error, 1)
	p := publisher(newPool(t, loopback), natssink.Target{URL: startMock(t, func(p peer) {
		p.admit()
		if p.await("HPUB") == "" {
			return // An attempt that began late has dialled again, and sent nothing.
		}
		cancel()
		<-failed
		// After an orderly close, the system would go on sending, and this would read all of that and then EOF.
		_, err := io.Copy(io.Discard, p.in)
		arrived <- err
	})})
	m := sized("1", size)
	var running sync.WaitGroup
	for range attempts {
		running.Go(func() {
			if _, err := p.Publish(ctx, "orders", m); err == nil {
				t.Error("a message that the server has not read counts as delivered")
			}
		})
	}
	running.Wait()
	close(failed)
	if err := <-arrived; err == nil {
		t.Error("the connection was not reset")
	}
}
