package cpu

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

const (
	// quickWork is what a job's run may do without a turn.
	quickWork = 2 << 20

	// restFactor is the pause after a runaway has hit a limit again, as a multiple of the time that it ran.
	restFactor = 9
	// maxRest keeps a subscription whose transformer always runs away making dead letters at a visible pace.
	maxRest = 3 * time.Second
)

// runaways runs the jobs that hit a limit last time, one at a time. Together they get a tenth of one core (more
// if maxRest cuts the rest short). They need no turn and no reservation there, so nobody else waits for them.
var runaways = fair.NewPool(1)

// A Job is work such as a transformer: it is done again and again, is usually quick, and has a limit of its own.
// It remembers how its last run went. The zero Job is ready, and safe for concurrent use.
type Job struct {
	// long is set if the last run passed quickWork.
	long atomic.Bool
	// runaway is set if the last long run hit the limit, and needed is the memory that it took.
	runaway atomic.Bool
	needed  atomic.Pointer[need]
}

// Run is the package's Run, except that a quick run needs no turn, unless the one before it was long. The work reports
// whether it hit its own limit.
func (j *Job) Run(ctx context.Context, work func(*Meter) (hitLimit bool)) error {
	r := &run{ctx: ctx, slowClass: slowJob, expected: j.needed.Load()}
	defer r.end()
	var hitLimit bool
	once := func(m *Meter) { hitLimit = work(m) }
	switch {
	case j.runaway.Load():
		r.asRunaway(once, &hitLimit)
	case j.long.Load() || !r.try(quickWork, r, once):
		r.inTurns(quickWork, once)
	}
	if r.err != nil {
		return r.err
	}
	if j.long.Load() != r.long {
		j.long.Store(r.long)
	}
	if r.long {
		j.runaway.Store(hitLimit)
		j.needed.Store(new(r.needFor(r.peak)))
	}
	return nil
}

// asRunaway waits with the other runaways, unless this run is a quick one.
func (r *run) asRunaway(work func(*Meter), hitLimit *bool) {
	if r.try(quickWork, noSupply{}, work) {
		return
	}
	var place fair.Grant
	if place, r.err = runaways.Take(r.ctx, request(r.ctx, 0, 1)); r.err != nil {
		return
	}
	began := time.Now()
	defer func() {
		if *hitLimit {
			time.AfterFunc(min(restFactor*time.Since(began), maxRest), place.Release)
		} else {
			place.Release()
		}
	}()
	r.long = true
	r.try(clockCheckWork, untilDone{r}, work)
}

// noSupply is the Supply of work that has only its allowance.
type noSupply struct{}

func (noSupply) More(int64, int) int64 { return 0 }

// untilDone is the Supply of work that only the end of its context stops.
type untilDone struct{ *run }

func (u untilDone) More(owed int64, _ int) int64 {
	if u.err = u.ctx.Err(); u.err != nil {
		return 0
	}
	return owed + clockCheckWork
}
