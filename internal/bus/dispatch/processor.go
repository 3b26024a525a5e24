package dispatch

import (
	"context"
	"runtime"

	"github.com/eventbus/eventbus/internal/fair"
)

// Go shares the processor among goroutines, so a subscription with 1,000 requests in flight would get 30 times the
// share of one with 32, and every other goroutine would queue behind them. So requests beyond that number pass a gate.
const (
	ungatedRequests = 32
	gatePerCore     = 8
)

func newGate() *fair.Pool { return fair.NewPool(int64(gatePerCore * runtime.GOMAXPROCS(0))) }

// passGate lets everything that is ready to run go first. That takes no time unless the processor is the limit, and
// then the requests wait in a fair queue instead of the scheduler's.
func (d *Dispatcher) passGate(ctx context.Context, task Task) error {
	if task.InFlight < ungatedRequests {
		return nil
	}
	turn, err := d.gate.Take(ctx, fair.Request{Owner: task.Plan.Owner, Amount: 1})
	runtime.Gosched()
	turn.Release()
	return err
}
