//go:build linux

package endtoend

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"

	sdksql "github.com/cloudevents/sdk-go/sql/v2/parser"
	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/cli"
)

const (
	// childVariable makes this binary a subject. Its arguments say which.
	childVariable = "ENDTOEND_CHILD"
	// profileVariable holds the start of the names of a child's profiles.
	profileVariable = "ENDTOEND_PROFILE"
)

// runChild is "eventbus serve" with a profiler, a server of a cluster, "node CONFIG", or a baseline: "relay SINK N",
// "securerelay SINK N DIR", "batchrelay SINK N", "pipe SINK N", "consumers SINK N DIR" or "nats DIR SYNC".
func runChild(args []string) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if args[0] == "serve" {
		profileOnSignal(os.Getenv(profileVariable))
		os.Exit(cli.Run(cli.Process{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Signals: stop}))
	}
	if args[0] == "nats" {
		runUntil(stop, natsServer(args[1], args[2]))
	}
	if args[0] == "node" {
		profileOnSignal(os.Getenv(profileVariable))
		runUntil(stop, clusterNode(args[1]))
	}
	sinks := make([]string, must(strconv.Atoi(args[2])))
	for n := range sinks {
		sinks[n] = fmt.Sprintf("%s/%d", args[1], n)
	}
	switch args[0] {
	case "relay":
		runUntil(stop, serve(intake(relay(sinks))))
	case "securerelay":
		runUntil(stop, serveTLS(intake(relay(sinks)), args[3]))
	case "batchrelay":
		runUntil(stop, serve(batchRelay(sinks, splitByAccount)))
	case "pipe":
		runUntil(stop, serve(batchRelay(sinks, keepWhole)))
	default:
		runUntil(stop, serve(intake(consumers(sinks, args[3]))))
	}
}

func runUntil(stop <-chan os.Signal, url string) {
	slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("ready", "url", url)
	<-stop
	os.Exit(0)
}

func must[T any](value T, err error) T {
	fatalIf(err)
	return value
}

func fatalIf(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// profileOnSignal starts a CPU profile at one SIGUSR1, and at the next ends it and profiles the heap.
func profileOnSignal(prefix string) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for turn := 1; ; turn++ {
			<-signals
			cpu := must(os.Create(fmt.Sprintf("%s.%d.cpu.prof", prefix, turn)))
			fatalIf(pprof.StartCPUProfile(cpu))
			<-signals
			pprof.StopCPUProfile()
			runtime.GC()
			heap := must(os.Create(fmt.Sprintf("%s.%d.heap.prof", prefix, turn)))
			fatalIf(errors.Join(cpu.Close(), pprof.WriteHeapProfile(heap), heap.Close()))
		}
	}()
}

// intake passes on each event of a request, and checks nothing.
func intake(take func(body []byte) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		events := []json.RawMessage{make([]byte, r.ContentLength)}
		_, err := io.ReadFull(r.Body, events[0])
		if err == nil && r.Header.Get("Content-Type") == batchType {
			body := events[0]
			events = nil
			err = json.Unmarshal(body, &events)
		}
		for i := 0; err == nil && i < len(events); i++ {
			err = take(events[i])
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}
}

// relay is the least that gets an event to its sink with net/http. It stores nothing and parses nothing: it
// searches the bytes for the account, and forwards them on a kept connection before it answers.
func relay(sinks []string) func([]byte) error {
	routes := routesTo(sinks)
	return func(body []byte) error { return post(routes[string(accountIn(body))], structuredType, body) }
}

// routesTo returns the sinks by their accounts.
func routesTo(sinks []string) map[string]string {
	routes := map[string]string{}
	for n, url := range sinks {
		routes[account(n)] = url
	}
	return routes
}

func accountIn(body []byte) []byte {
	at := bytes.Index(body, []byte(accountPrefix))
	return body[at : at+len(accountMark)]
}

// consumers is the usual design: one stream, and for each subscription a durable consumer that decodes every event
// and runs the SDK's SQL engine on it. It is spared what it can be: syncing, a socket to NATS, and acknowledging
// the events that do not match.
func consumers(sinks []string, dir string) func([]byte) error {
	ctx := context.Background()
	ns := must(server.NewServer(&server.Options{JetStream: true, StoreDir: dir, DontListen: true, NoSigs: true}))
	if ns.Start(); !ns.ReadyForConnections(patience) {
		log.Fatal("NATS did not start")
	}
	connect := func() jetstream.JetStream {
		return must(jetstream.New(must(nats.Connect("", nats.InProcessServer(ns)))))
	}
	publisher, reader := connect(), connect()
	stream := must(reader.CreateStream(ctx, jetstream.StreamConfig{Name: "events"}))
	for n, url := range sinks {
		filter := must(sdksql.Parse(attributeExpression(n)))
		consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: subscriptionName(n), AckPolicy: jetstream.AckAllPolicy, AckWait: time.Hour, MaxAckPending: -1,
		}))
		must(consumer.Consume(func(m jetstream.Msg) {
			var e cloudevents.Event
			fatalIf(e.UnmarshalJSON(m.Data()))
			if must(filter.Evaluate(e)) == true {
				fatalIf(post(url, structuredType, m.Data()))
				fatalIf(m.Ack())
			}
		}, jetstream.PullMaxMessages(100)))
	}
	return func(body []byte) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, err := publisher.Publish(ctx, "events", body)
		return err
	}
}
