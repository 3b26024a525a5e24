package natssink_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/natssink"
)

func TestConnectionsAreOpenedOnUseAndShared(t *testing.T) {
	t.Parallel()
	s, pool := startServer(t, &server.Options{}), newPool(t, loopback)
	first, second := publisher(pool, natssink.Target{URL: urlOf(s)}), publisher(pool, natssink.Target{URL: urlOf(s)})
	if pool.Open() != 0 {
		t.Error("a publisher has connected before its first event")
	}
	var attempts sync.WaitGroup
	for range 100 {
		attempts.Go(func() {
			if err := send(first, "orders"); err != nil {
				t.Error(err)
			}
		})
	}
	attempts.Wait()
	wantSent(t, second, "orders")
	if seen := must(s.Varz(nil)).TotalConnections; seen != 1 {
		t.Errorf("the server has seen %d connections", seen)
	}
	pool.Close()
	wantRetry(t, send(first, "orders"), "the bus is stopping")
	apptest.Eventually(t, "the client to go", func() bool { return s.NumClients() == 0 })
}

func TestIdleConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	s, pool := startServer(t, &server.Options{}), newPool(t, loopback)
	for i := range natssink.MaxIdle + 3 {
		wantSent(t, publisher(pool, natssink.Target{URL: urlOf(s), Credential: password(fmt.Sprint(i), "")}), "orders")
	}
	if open := pool.Open(); open != natssink.MaxIdle {
		t.Errorf("%d connections are open", open)
	}
	apptest.Eventually(t, "the oldest to close", func() bool { return s.NumClients() == natssink.MaxIdle })
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	t.Parallel()
	s, pool := startServer(t, &server.Options{}), newPool(t, loopback)
	pool.SetIdleTimeout(time.Millisecond)
	p := publisher(pool, natssink.Target{URL: urlOf(s)})
	for range 2 {
		wantSent(t, p, "orders")
		apptest.Eventually(t, "the connection to close", func() bool { return pool.Open() == 0 && s.NumClients() == 0 })
	}
}

func TestLargeBuffersAreKeptOnlyWithinTheBudget(t *testing.T) {
	t.Parallel()
	s, pool := startServer(t, &server.Options{}), newPool(t, loopback)
	pool.FillBuffers(natssink.BufferBudget - 150_000)
	p := publisher(pool, natssink.Target{URL: urlOf(s)})
	for i, step := range []struct{ size, open int }{{100_000, 1}, {100_000, 1}, {200_000, 0}, {140_000, 1}} {
		must(p.Publish(t.Context(), "orders", sized("1", step.size)))
		if open := pool.Open(); open != step.open {
			t.Errorf("after message %d, %d connections are open", i, open)
		}
	}
}

func TestServersThatHangHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	const hanging = 2 * natssink.MaxIdle
	s, pool := startServer(t, &server.Options{}), newPool(t, loopback)
	silent := natssink.Target{URL: startMock(t, func(peer) {})}
	var attempts sync.WaitGroup
	for range hanging {
		attempts.Go(func() { _ = send(publisher(pool, silent), "orders") })
	}
	waitForOpen(t, pool, hanging)
	wantSent(t, publisher(pool, natssink.Target{URL: urlOf(s)}), "orders")
	pool.Close()
	attempts.Wait()
}
