package cpu

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

// The tests run in a bubble with one turn. Work there is sleep, so that every duration is exact.
func withOneTurn(t *testing.T, test func(t *testing.T)) {
	before := turns
	turns = fair.NewPool(1)
	defer func() { turns = before }()
	synctest.Test(t, func(t *testing.T) {
		test(t)
		time.Sleep(maxRest)
		synctest.Wait()
		for i, pool := range []*fair.Pool{turns, longSteps, smallReservations, largeReservations, runaways} {
			if used, waiting := pool.Usage(); used != 0 || waiting != 0 {
				t.Errorf("pool %d has %d taken and %d waiting", i, used, waiting)
			}
		}
	})
}

// spin works for a while, and reports whether it got to the end.
func spin(m *Meter, d time.Duration) bool {
	const step = 250 * time.Microsecond
	for ; d > 0; d -= step {
		if !m.Spend(int(step)) {
			return false
		}
		time.Sleep(step)
	}
	return true
}

func owned(ctx context.Context, subscription int) context.Context {
	return fair.WithOwner(ctx, fair.Owner{Subscription: uint64(subscription)})
}

// crowd runs work for n owners until stop is called.
func crowd(t *testing.T, n int, work func(ctx context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() {
			if err := work(owned(ctx, 1+i)); !errors.Is(err, context.Canceled) {
				t.Errorf("one of the crowd ended with %v", err)
			}
		})
	}
	return func() {
		cancel()
		group.Wait()
	}
}

func endless(held int) func(context.Context) error {
	return func(ctx context.Context) error {
		return Run(ctx, func(m *Meter) {
			m.Held = held
			spin(m, time.Hour)
		})
	}
}

// took returns how long a run of so much work takes.
func took(t *testing.T, held int, d time.Duration) time.Duration {
	t.Helper()
	began, complete := time.Now(), false
	err := Run(t.Context(), func(m *Meter) {
		m.Held = held
		complete = spin(m, d)
	})
	if err != nil || !complete {
		t.Fatalf("complete %v, error %v", complete, err)
	}
	return time.Since(began)
}

func TestAMeterStaysStoppedAndTheZeroOneNeverStops(t *testing.T) {
	m := NewMeter(10, noSupply{})
	if !m.Spend(10) || m.Stopped() || m.Spend(1) || m.Spend(0) || !m.Stopped() {
		t.Errorf("%+v", m)
	}
	if m = (Meter{}); !m.Allocate(1<<30) || !m.Spend(1<<30) || m.Held != 1<<30 {
		t.Errorf("%+v", m)
	}
}

func TestACrowdOfLongRunsDelaysAShortOneByOneSlice(t *testing.T) {
	withOneTurn(t, func(t *testing.T) {
		defer crowd(t, 100, endless(0))()
		time.Sleep(time.Second)
		if used, _, waiting := Usage(); used > 1 || waiting < 98 {
			t.Errorf("%d run and %d wait", used, waiting)
		}
		if d := took(t, 0, timeSlice); d > 2*timeSlice {
			t.Errorf("it took %v", d)
		}
	})
}

func TestAnOwnerWithManyRunsDoesNotGetATurnForEach(t *testing.T) {
	withOneTurn(t, func(t *testing.T) {
		defer crowd(t, 20, func(ctx context.Context) error { return endless(0)(owned(ctx, 1)) })()
		time.Sleep(100 * timeSlice)
		if d := took(t, 0, 100*timeSlice); d < 190*timeSlice || d > 300*timeSlice {
			t.Errorf("it took %v", d)
		}
	})
}

func TestWaitingRunsHoldBoundedMemoryAndAllEnd(t *testing.T) {
	for size, pool := range map[int]*fair.Pool{1 << 20: smallReservations, 25 << 20: largeReservations} {
		withOneTurn(t, func(t *testing.T) {
			var mu sync.Mutex
			var held, most, starts, ends int
			count := func(bytes int, counter *int, n int) {
				mu.Lock()
				defer mu.Unlock()
				held, *counter = held+bytes, *counter+n
				most = max(most, held)
			}
			var group sync.WaitGroup
			for i := range 100 {
				group.Go(func() {
					err := Run(owned(t.Context(), i), func(m *Meter) {
						if !m.Allocate(size) {
							return
						}
						count(size, &starts, 1)
						defer count(-size, &starts, 0)
						if spin(m, 2*briefTime) {
							count(0, &ends, 1)
						}
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
			group.Wait()
			if ends != 100 || starts > 300 || int64(most) > pool.Capacity() {
				t.Errorf("%d starts and %d ends, with at most %d MiB held", starts, ends, most>>20)
			}
		})
	}
}

func TestABriefRunFindsRoomBesideLastingOnes(t *testing.T) {
	withOneTurn(t, func(t *testing.T) {
		defer crowd(t, 20, endless(2<<20))()
		time.Sleep(5 * time.Second)
		if d := took(t, 1<<20, 5*timeSlice); d > 100*timeSlice {
			t.Errorf("it took %v", d)
		}
	})
}

func TestALongStepHoldsUpNoTurn(t *testing.T) {
	withOneTurn(t, func(t *testing.T) {
		defer crowd(t, 3, func(ctx context.Context) error {
			return Run(ctx, func(m *Meter) {
				for m.Spend(int(time.Second)) {
					time.Sleep(time.Second)
				}
			})
		})()
		time.Sleep(1500 * time.Millisecond)
		if d := took(t, 0, 10*timeSlice); d != 10*timeSlice {
			t.Errorf("it took %v", d)
		}
	})
}

// runJob returns how long a job waited, in a run of so much work.
func runJob(t *testing.T, j *Job, d time.Duration, hitLimit bool) (waited time.Duration) {
	t.Helper()
	began := time.Now()
	if err := j.Run(t.Context(), func(m *Meter) bool { return spin(m, d) && hitLimit }); err != nil {
		t.Fatal(err)
	}
	return time.Since(began) - d
}

func TestAQuickJobNeedsNoTurnUnlessItsLastRunWasLong(t *testing.T) {
	withOneTurn(t, func(t *testing.T) {
		var j Job
		var waits []time.Duration
		for _, d := range []time.Duration{timeSlice, 10 * timeSlice, timeSlice, timeSlice} {
			turn, _ := turns.TryTake(fair.Request{Amount: 1})
			time.AfterFunc(time.Second, turn.Release)
			waits = append(waits, runJob(t, &j, d, false))
			time.Sleep(2 * time.Second)
		}
		if want := []time.Duration{0, time.Second, time.Second, 0}; !slices.Equal(waits, want) {
			t.Errorf("it waited %v, want %v", waits, want)
		}
	})
}

func TestRunawaysRestAndHoldUpNobodyElse(t *testing.T) {
	withOneTurn(t, func(t *testing.T) {
		const length = 200 * time.Millisecond
		var bad, good Job
		runJob(t, &bad, length, true)
		runJob(t, &bad, length, true)
		if long, quick := runJob(t, &good, 10*timeSlice, false), runJob(t, &bad, timeSlice, false); long+quick > 0 {
			t.Errorf("a long job waited %v, and a runaway's quick run %v", long, quick)
		}
		if waited := runJob(t, &bad, length, false); waited != restFactor*length-11*timeSlice {
			t.Errorf("the runaway rested for %v", waited)
		}
		if waited := runJob(t, &bad, length, true); waited > 0 {
			t.Errorf("after a good run it waited %v", waited)
		}
		stop := crowd(t, 3, func(ctx context.Context) error {
			return bad.Run(ctx, func(m *Meter) bool { return spin(m, time.Hour) })
		})
		defer stop()
		time.Sleep(time.Second)
		if d := took(t, 100<<20, length); d != length {
			t.Errorf("beside runaways a run took %v", d)
		}
	})
}
