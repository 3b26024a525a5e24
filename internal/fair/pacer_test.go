package fair

import (
	"testing"
	"time"
)

func TestAPacerSpacesOutEachTenantByItself(t *testing.T) {
	const ms = time.Millisecond
	a, alsoA, b, alone := Owner{1, 1}, Owner{1, 2}, Owner{2, 3}, Owner{0, 4}
	p := NewPacer(20*ms, 20*ms)
	for i, step := range []struct {
		owner    Owner
		at, wait time.Duration
	}{
		{a, 0, 0}, {alsoA, 0, 0}, {a, 0, 10 * ms}, {alsoA, 0, 20 * ms}, {a, 0, 20 * ms}, {b, 0, 0},
		{alone, 0, 0}, {alone, 0, 0}, {alone, 0, 0},
		{a, 25 * ms, 5 * ms},
		// An idle hour earns no more than the burst.
		{a, time.Hour, 0}, {a, time.Hour, 0}, {a, time.Hour, 10 * ms},
	} {
		if wait := p.Charge(step.owner, 10*ms, time.Unix(0, 0).Add(step.at)); wait != step.wait {
			t.Errorf("step %d: the wait is %s, want %s", i, wait, step.wait)
		}
	}
	if len(p.paid) != 1 {
		t.Errorf("the pacer remembers %d tenants, and one is busy", len(p.paid))
	}
}
