package quota

import (
	"errors"
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// admitted makes requests, one after another, until one is refused.
func admitted(l *Ledger, tenant string, changes bool, now time.Time) (count int, over Cap) {
	for ; ; count++ {
		a, err := l.Begin(tenant, changes, now)
		if exceeded, ok := errors.AsType[*Exceeded](err); ok {
			return count, exceeded.Cap
		}
		a.End()
	}
}

func TestRates(t *testing.T) {
	l := NewLedger(Limits{Requests: 10, Changes: 6})
	for _, c := range []struct {
		tenant  string
		changes bool
		after   time.Duration
		count   int
		over    Cap
	}{
		{"a", false, 0, 20, Requests},
		{"b", false, 0, 20, Requests},
		{"a", false, time.Second / 2, 5, Requests},
		{"a", true, 10 * time.Second, 6, Changes},
		{"a", true, 30 * time.Second, 2, Changes},
		{"a", true, time.Hour, 6, Changes},
	} {
		if count, over := admitted(l, c.tenant, c.changes, noon.Add(c.after)); count != c.count || over != c.over {
			t.Errorf("%+v: got %d, and then %s", c, count, over)
		}
	}
	if len(l.accounts) != 1 {
		t.Errorf("%d accounts are kept, and only one tenant is busy", len(l.accounts))
	}
}

func TestOpenRequestsCountHoweverLongTheyLast(t *testing.T) {
	l := NewLedger(Limits{Waiting: 1})
	first, _ := l.Begin("a", false, noon)
	second, _ := l.Begin("a", false, noon)
	done, firstErr := first.Wait()
	if _, err := second.Wait(); firstErr != nil || err == nil {
		t.Errorf("the first wait: %v; the second: %v", firstErr, err)
	}
	if _, err := l.Begin("a", false, noon.Add(time.Hour)); err == nil {
		t.Error("a third request is open")
	}
	done()
	first.End()
	third, err := l.Begin("a", false, noon.Add(time.Hour))
	if err == nil {
		_, err = third.Wait()
	}
	if err != nil {
		t.Errorf("after the first has ended: %v", err)
	}
}
