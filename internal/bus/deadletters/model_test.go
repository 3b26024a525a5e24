package deadletters

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// TestModel holds a box against a map, through random writes of both forms, deletes, expiry, crashes and damage.
// EVENTBUS_TEST_SEEDS runs more seeds.
func TestModel(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(os.Getenv("EVENTBUS_TEST_SEEDS"))
	if err != nil {
		seeds = 3
		if testing.Short() {
			seeds = 1
		}
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := &model{
				testShard: newWorld(t, 64<<20).shard(100 + 2500*(seed%3)), random: rand.New(rand.NewPCG(uint64(seed), 0)),
				letters: map[store.ID]map[resource.Position]modelLetter{}, vanished: map[store.ID]uint64{},
			}
			for id := range store.ID(4) {
				m.letters[id+1] = map[resource.Position]modelLetter{}
			}
			m.missing = at(7)
			for m.steps = range 80 {
				m.step()
				m.verify(m.anyone())
			}
			m.finish()
		})
	}
}

type model struct {
	*testShard
	random   *rand.Rand
	steps    int
	letters  map[store.ID]map[resource.Position]modelLetter
	vanished map[store.ID]uint64
}

type modelLetter struct {
	reason   string
	attempts int
}

func (m *model) anyone() store.ID { return store.ID(1 + m.random.IntN(len(m.letters))) }

func (m *model) step() {
	ctx, id := m.t.Context(), m.anyone()
	switch roll := m.random.IntN(100); {
	case roll < 39:
		m.writeSome()
	case roll < 48:
		m.deleteSelected(id)
	case roll < 55:
		m.deliverSome(id)
	case roll < 62:
		chosen := m.some(id)
		deleted, err := m.client(id).Delete(ctx, Choice{Positions: chosen})
		check(m.t, err)
		equal(m.t, "deleted", deleted, len(chosen))
		maps.DeleteFunc(m.letters[id], func(p resource.Position, _ modelLetter) bool { return slices.Contains(chosen, p) })
	case roll < 66:
		deleted, err := m.client(id).Delete(ctx, Choice{})
		check(m.t, err)
		equal(m.t, "deleted", deleted, len(m.letters[id]))
		clear(m.letters[id])
	case roll < 69:
		check(m.t, m.box.Drop(ctx, id))
		clear(m.letters[id])
	case roll < 73:
		m.expireSome(id)
	case roll < 79:
		check(m.t, m.Commit())
	case roll < 86:
		m.crash()
	case roll < 93:
		m.dieWhileDeleting(id)
	default:
		m.loseARecord()
	}
}

func (m *model) some(id store.ID) []resource.Position {
	chosen := []resource.Position{}
	for _, p := range slices.Sorted(maps.Keys(m.letters[id])) {
		if m.random.IntN(4) == 0 {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

func (m *model) writeSome() {
	first, reason := m.random.IntN(100), fmt.Sprintf("the sink answered %d at step %d", 500+m.random.IntN(3), m.steps)
	var requests []Request
	for _, n := range m.random.Perm(len(m.letters))[:1+m.random.IntN(len(m.letters))] {
		r := Request{Subscription: store.ID(n + 1)}
		for range m.random.IntN(60) {
			p := at(first + m.random.IntN(60))
			letter := Letter{At: p, Known: p, Attempts: (int(p) + m.steps) % 3, Reason: reason}
			r.Letters = append(r.Letters, letter)
			if p != m.missing {
				m.letters[r.Subscription][p] = modelLetter{reason, letter.Attempts}
			}
		}
		requests = append(requests, r)
	}
	m.write(Form(m.random.IntN(2)), requests...)
}

// deleteSelected also holds the list and the groups of the same choice against the model.
func (m *model) deleteSelected(id store.ID) {
	ctx, letters := m.t.Context(), m.list(id, 1000)
	if len(letters) == 0 {
		return
	}
	var choice Choice
	if m.random.IntN(2) == 0 {
		choice.Only.Status = new(500 + m.random.IntN(3))
	}
	if m.random.IntN(2) == 0 {
		choice.Only.From, choice.Only.To = letters[len(letters)/4].Time.UnixNano(), letters[len(letters)*3/4].Time.UnixNano()
	}
	only := choice.Only
	letters = slices.DeleteFunc(letters, func(l store.DeadLetter) bool {
		return only.Status != nil && !strings.Contains(l.Reason, fmt.Sprint("answered ", *only.Status)) ||
			only.To != 0 && (l.Time.UnixNano() < only.From || l.Time.UnixNano() > only.To)
	})
	groups, err := m.client(id).Groups(ctx, only)
	check(m.t, err)
	counted := 0
	for _, g := range groups {
		counted += int(g.Count)
		equal(m.t, "a group's reason has its status", strings.Contains(g.Reason, fmt.Sprint("answered ", g.Status)), true)
	}
	equal(m.t, "in the groups", counted, len(letters))

	if m.random.IntN(2) == 0 {
		letters = slices.DeleteFunc(letters, func(l store.DeadLetter) bool { return !strings.Contains(l.Position.String(), "2") })
		choice.Filter, err = dialects.Compile([]byte(`{"sql": "id LIKE '%2%'"}`))
		check(m.t, err)
	}
	samePosition := func(a, b store.DeadLetter) bool { return a.Position == b.Position }
	equal(m.t, "the selected are listed", slices.EqualFunc(m.listChosen(id, choice, 1+m.random.IntN(30)), letters, samePosition), true)
	deleted, err := m.client(id).Delete(ctx, choice)
	check(m.t, err)
	equal(m.t, "deleted", deleted, len(letters))
	for _, l := range letters {
		delete(m.letters[id], l.Position)
	}
}

func (m *model) deliverSome(id store.ID) {
	for _, p := range append(m.some(id), at(m.random.IntN(160))) {
		equal(m.t, "noted", m.box.NoteDelivered(id, p, m.Tallies()[id].Newest), true)
		delete(m.letters[id], p)
	}
	equal(m.t, "listed at once", len(m.list(id, 1000)), len(m.letters[id]))
	check(m.t, m.box.ClearDelivered(m.t.Context()))
}

func (m *model) expireSome(id store.ID) {
	before := time.Now()
	if letters := m.list(id, 1000); len(letters) > 0 {
		before = letters[len(letters)/2].Time
	}
	want := map[store.ID]uint64{}
	for id, letters := range m.letters {
		want[id] = m.gone(id, Expired).Count
		for _, l := range m.list(id, 1000) {
			if l.Time.Before(before) {
				want[id]++
				delete(letters, l.Position)
			}
		}
	}
	check(m.t, m.box.expire(m.t.Context(), before))
	for id, count := range want {
		equal(m.t, "expired", m.gone(id, Expired).Count, count)
	}
}

// dieWhileDeleting leaves the letters in the store, and the journal without them.
func (m *model) dieWhileDeleting(id store.ID) {
	chosen := m.some(id)
	if len(chosen) == 0 {
		return
	}
	m.dieAtCommit = true
	if _, err := m.client(id).Delete(m.t.Context(), Choice{Positions: chosen}); !errors.Is(err, errDied) {
		m.t.Fatalf("got %v", err)
	}
	m.crash()
}

func (m *model) loseARecord() {
	records := m.records()
	if len(records) == 0 {
		return
	}
	check(m.t, m.Commit())
	m.stop()
	victim := records[m.random.IntN(len(records))]
	check(m.t, m.stored.Delete(m.t.Context(), victim.Key))
	lose := func(id store.ID, p resource.Position) {
		delete(m.letters[id], p)
		m.vanished[id]++
	}
	if letter, ok := victim.Record.(store.DeadLetter); ok {
		lose(letter.Subscription, letter.Position)
	}
	copies, _ := victim.Record.(store.DeadCopies)
	for _, r := range records {
		list, _ := r.Record.(store.DeadList)
		for _, e := range list.Entries {
			if r.Key == victim.Key || slices.ContainsFunc(copies.Copies, func(c store.DeadCopy) bool { return c.Position == e.Position }) {
				lose(list.Subscription, e.Position)
			}
		}
	}
	m.start()
	check(m.t, m.Commit())
}

func (m *model) verify(id store.ID) {
	letters := m.list(id, 20+m.random.IntN(100))
	got := map[resource.Position]modelLetter{}
	for i, l := range letters {
		got[l.Position] = modelLetter{l.Reason, l.Attempts}
		if i > 0 && l.Time.Before(letters[i-1].Time) {
			m.t.Fatalf("step %d: %s is listed after a newer letter", m.steps, l.Position)
		}
	}
	if len(got) != len(letters) || !maps.Equal(got, m.letters[id]) {
		m.t.Fatalf("step %d: subscription %d has %d letters: %v\nwant %d: %v", m.steps, id, len(letters), got, len(m.letters[id]), m.letters[id])
	}
	p := at(m.random.IntN(160))
	reason, err := m.client(id).Reason(m.t.Context(), p)
	if want, kept := m.letters[id][p]; reason != want.reason || kept == errors.Is(err, store.ErrNotFound) {
		m.t.Fatalf("step %d: the reason at %s is %q with %v, want %q", m.steps, p, reason, err, want.reason)
	}

	total := 0
	for id, letters := range m.letters {
		count, _ := m.box.Count(id)
		equal(m.t, "count", count, uint64(len(letters)))
		equal(m.t, "vanished", m.gone(id, Vanished).Count, m.vanished[id])
		total += len(letters)
	}
	equal(m.t, "all letters", int64(m.space().Messages)+m.keeper.Surplus(), int64(total))
	m.verifyCopies()
}

// verifyCopies demands one copy of each event that a list needs, and no other.
func (m *model) verifyCopies() {
	needed, copied := map[resource.Position]int{}, map[resource.Position]int{}
	for _, r := range m.records() {
		list, _ := r.Record.(store.DeadList)
		for _, e := range list.Entries {
			needed[e.Position] = 1
		}
		copies, _ := r.Record.(store.DeadCopies)
		for _, c := range copies.Copies {
			copied[c.Position]++
		}
	}
	if !maps.Equal(needed, copied) {
		m.t.Fatalf("step %d: the lists need %v, and the copies are %v", m.steps, needed, copied)
	}
}

func (m *model) finish() {
	for id := range m.letters {
		m.verify(id)
		_, err := m.client(id).Delete(m.t.Context(), Choice{})
		check(m.t, err)
		clear(m.letters[id])
	}
	equal(m.t, "bytes left in the store", m.space().Bytes, 0)
	equal(m.t, "copies counted", m.keeper.copies.Load(), 0)
}
