package dedup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// A rig is an index on a virtual clock.
type rig struct {
	*Index
	t    *testing.T
	now  time.Time
	head uint64
}

func newRig(t *testing.T, window time.Duration, limit int) *rig {
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	return &rig{Index: NewBudget(limit).Open(now, window), t: t, now: now}
}

// items makes an event of each word, which is an id, or source|id|tenant.
func (r *rig) items(words string) (items []store.Item) {
	for word := range strings.FieldsSeq(words) {
		text := fmt.Sprintf(`{"type": "t", "source": "/s", "id": %q}`, word)
		if parts := strings.Split(word, "|"); len(parts) == 3 {
			text = fmt.Sprintf(`{"type": "t", "source": %q, "id": %q, "tenant": %q}`, parts[0], parts[1], parts[2])
		}
		e, err := event.Parse([]byte(text))
		if err != nil {
			r.t.Fatal(err)
		}
		items = append(items, store.Item{Event: e})
	}
	return items
}

func (r *rig) add(age time.Duration, words string) (overflowed bool) {
	r.head++
	r.Add(&store.Pack{Seq: r.head, Accepted: r.now.Add(-age), Items: r.items(words), Deduplicated: true})
	return r.GiveWay()
}

func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.Advance(r.now, r.window)
}

// want takes, for each word, "new", the position of its first copy, or "as" and the fresh item that it repeats.
func (r *rig) want(words, want string) {
	r.t.Helper()
	fresh, verdicts := r.Sift(r.items(words))
	var got []string
	for _, v := range verdicts {
		switch {
		case !v.Duplicate:
			got = append(got, "new")
		case v.Stored != 0:
			got = append(got, v.Stored.String())
		default:
			got = append(got, "as-"+fresh[v.Fresh].Event.ID())
		}
	}
	if strings.Join(got, " ") != want || len(fresh) != strings.Count(want, "new") {
		r.t.Fatalf("%s: got %v and %d fresh items, want %s", words, got, len(fresh), want)
	}
}

func TestDuplicatesAreFoundInTheLogAndAmongTheItems(t *testing.T) {
	r := newRig(t, time.Hour, MaxIDs)
	r.add(0, "a b")
	r.want("c b d d a c", "new 1-1 new as-d 1-0 as-c")
	r.want("c", "new")
}

func TestSourceIDAndTenantAllCount(t *testing.T) {
	r := newRig(t, time.Hour, MaxIDs)
	r.add(0, "/s|ab|c")
	r.want("/s|ab|c /t|ab|c /s|ab|d /s|a|bc /sa|b|c ab", "1-0 new new new new new")
}

func TestEventsStoredWithoutAWindowDoNotCount(t *testing.T) {
	r := newRig(t, time.Hour, MaxIDs)
	r.Add(&store.Pack{Seq: 1, Accepted: r.now, Items: r.items("a")})
	r.want("a", "new")
}

func TestAnEventCountsForExactlyTheWindow(t *testing.T) {
	r := newRig(t, time.Hour, MaxIDs)
	r.add(time.Hour, "gone")
	r.add(50*time.Minute, "a")
	r.add(49*time.Minute, "b")
	r.pass(10*time.Minute - time.Nanosecond)
	r.want("gone a b", "new 2-0 3-0")
	r.pass(time.Nanosecond)
	r.want("a b", "new 3-0")
	r.add(0, "a")
	r.pass(59 * time.Minute)
	r.want("a b", "4-0 new")
}

func TestAChangedWindowAppliesToTheEventsWithinIt(t *testing.T) {
	r := newRig(t, time.Minute, MaxIDs)
	r.add(0, "a")
	r.Advance(r.now, time.Hour)
	r.pass(30 * time.Minute)
	r.add(0, "b")
	r.want("a b", "1-0 2-0")
	r.Advance(r.now, time.Minute)
	r.want("a b", "new 2-0")
}

func TestAnotherReplicasClockDoesNotChangeTheWindow(t *testing.T) {
	r := newRig(t, time.Minute, MaxIDs)
	r.CaughtUp(r.now)
	r.add(time.Hour, "behind")
	r.add(-time.Hour, "ahead")
	r.pass(59 * time.Second)
	r.want("behind ahead", "1-0 2-0")
	r.pass(time.Second)
	r.want("behind ahead", "new new")
}

func TestAPackFromTheFutureMakesNoOtherYounger(t *testing.T) {
	r := newRig(t, time.Minute, MaxIDs)
	r.add(-time.Hour, "ahead")
	r.add(50*time.Second, "a")
	r.pass(10 * time.Second)
	r.want("ahead a", "1-0 new")
}

func TestMemoryFollowsTheWindow(t *testing.T) {
	r := newRig(t, 100*time.Second, MaxIDs)
	for n := range 1000 {
		r.add(0, fmt.Sprint(n))
		r.pass(time.Second)
		if r.size() > 125 {
			t.Fatalf("%d ids are kept for a window of 100", r.size())
		}
	}
	r.pass(100 * time.Second)
	if len(r.generations) > 0 {
		t.Fatalf("an idle bus keeps %d ids", r.size())
	}
}

func TestBeyondTheLimitTheOldestAreForgotten(t *testing.T) {
	const limit = 80
	r := newRig(t, time.Hour, limit)
	for n := 1; n <= 300; n++ {
		overflowed := r.add(0, fmt.Sprint(n))
		if want := n > limit && n%10 == 0; overflowed != want || r.size() >= limit+10 {
			t.Fatalf("event %d: overflowed is %v, with %d ids", n, overflowed, r.size())
		}
		oldest := max(n-limit+1, 1)
		r.want(fmt.Sprint(oldest), resource.At(uint64(oldest), 0).String())
	}
	r.want("1", "new")
}

func TestBusesShareTheLimitAndTheLargestGivesWay(t *testing.T) {
	const limit = 80
	idle := newRig(t, time.Hour, limit)
	for n := range limit {
		idle.add(0, fmt.Sprint(n))
	}
	busy := &rig{Index: idle.budget.Open(idle.now, time.Hour), t: t, now: idle.now}
	for n := range 200 {
		if overflowed := busy.add(0, fmt.Sprint(n)); overflowed && n < limit/2 {
			t.Fatalf("the smaller index gave way at event %d", n)
		}
		idle.GiveWay()
		if total := idle.size() + busy.size(); total >= limit+10 {
			t.Fatalf("%d ids are kept after event %d", total, n)
		}
	}
	idle.want("0 50", "new 51-0")
	busy.want("0 170", "new 171-0")

	idle.budget.Close(idle.Index)
	for n := range limit / 2 {
		busy.add(0, fmt.Sprint("later", n))
	}
	busy.want("170", "171-0")
}

func TestALostEndIsFoundInAnyGeneration(t *testing.T) {
	const packs = 30
	for kept := range uint64(packs + 1) {
		r := newRig(t, time.Hour, 80)
		for n := range packs {
			r.add(0, fmt.Sprint(n))
		}
		asked := 0
		r.ForgetEnd(func(seq uint64, accepted time.Time) bool {
			asked++
			return seq > kept || !accepted.Equal(r.now)
		})
		if r.size() != int(kept) || kept == packs && asked != 1 {
			t.Fatalf("%d ids are left of %d, after %d questions", r.size(), kept, asked)
		}
	}
}

func TestLostPacksAreForgotten(t *testing.T) {
	r := newRig(t, time.Hour, MaxIDs)
	r.add(50*time.Minute, "a")
	r.add(50*time.Minute, "b")
	r.add(30*time.Minute, "c")
	r.add(0, "d")
	r.Forget(2, 3)
	r.want("a b c d", "1-0 new new 4-0")
}
