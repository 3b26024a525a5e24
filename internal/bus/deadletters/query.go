package deadletters

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Mark is a letter's place among those of its subscription. With an index they go by time and then by position, and
// without one by sequence number.
type Mark struct {
	Seq      uint64            `json:"seq,omitempty"`
	Time     int64             `json:"time,omitempty"`
	Position resource.Position `json:"position,omitzero"`
}

func compareMarks(a, b Mark) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Position, b.Position))
}

// A Ref says where a letter is stored.
type Ref struct {
	Mark
	// Bytes is about the size of its event.
	Bytes int `json:"bytes"`
	// The rest is set for a letter in a list, whose event is in the copies of that ID.
	Copies   store.ID `json:"copies,omitzero"`
	Attempts int      `json:"attempts,omitempty"`
	Reason   string   `json:"reason,omitempty"`
}

// A Query is about the letters of one subscription, and is safe to repeat. Replicas exchange it as JSON.
type Query struct {
	Subscription store.ID `json:"subscription"`

	// Remove deletes letters, but not later ones for the same events.
	Remove []Mark `json:"remove,omitempty"`
	// Missing tells of letters that the store did not give.
	Missing []Mark `json:"missing,omitempty"`
	// Find asks for the letters at these positions, which ascend.
	Find []resource.Position `json:"find,omitempty"`
	Page *PageQuery          `json:"page,omitempty"`
	// Groups asks for the counts of the selected letters.
	Groups *Selector `json:"groups,omitempty"`
}

// A PageQuery asks for the oldest letters after a mark: up to Limit, and no more once they take Bytes.
type PageQuery struct {
	Only  Selector `json:"only,omitzero"`
	After Mark     `json:"after,omitzero"`
	// Through is zero for no end.
	Through Mark `json:"through,omitzero"`
	Limit   int  `json:"limit"`
	Bytes   int  `json:"bytes"`
}

// An Answer is the result of a Query.
type Answer struct {
	Refs []Ref `json:"refs,omitempty"`
	// More counts the letters after a page. Without an index, it also counts those beyond Through.
	More int `json:"more,omitempty"`
	// Behind is set if the subscription has other letters that are older than the last of a page.
	Behind bool    `json:"behind,omitempty"`
	Groups []Group `json:"groups,omitempty"`
	// Last is not before any letter that the subscription has now.
	Last Mark `json:"last,omitzero"`
}

// Answer carries out a query.
func (b *Box) Answer(ctx context.Context, q Query) (answer Answer, err error) {
	err = b.serve(ctx, func(ctx context.Context) (err error) {
		if b.index == nil {
			answer, err = answerFromStore(ctx, b.stored, q)
		} else if a := b.index.accounts[q.Subscription]; a != nil {
			answer, err = b.answer(ctx, a, q)
		}
		q.Missing = nil // Reading the index again deals with those.
		return err
	})
	return answer, err
}

func (b *Box) answer(ctx context.Context, a *account, q Query) (Answer, error) {
	m := b.newRemoval(b.index)
	switch {
	case len(q.Missing) > 0:
		// Those that were deleted meanwhile are not in the index either.
		if err := m.cutMarked(ctx, a, q.Missing); err != nil || len(m.cuts) == 0 {
			return Answer{}, err
		}
		return Answer{}, b.invalidateIndex(errOutOfDate)
	case len(q.Remove) > 0:
		if err := m.cutMarked(ctx, a, q.Remove); err != nil {
			return Answer{}, err
		}
		return Answer{}, b.remove(ctx, m, Taken)
	case len(q.Find) > 0:
		return b.find(ctx, a, q.Find)
	case q.Page != nil:
		return b.page(ctx, a, *q.Page)
	case q.Groups != nil:
		return Answer{Groups: a.groups(*q.Groups)}, nil
	}
	return Answer{}, nil
}

func (m *removal) cutMarked(ctx context.Context, a *account, marks []Mark) error {
	byTime := map[int64][]resource.Position{}
	var times []int64
	for _, mark := range slices.SortedFunc(slices.Values(marks), compareMarks) {
		byTime[mark.Time], times = append(byTime[mark.Time], mark.Position), append(times, mark.Time)
	}
	for _, t := range slices.Compact(times) {
		for _, r := range a.since(t) {
			if r.time > t {
				break
			}
			if !r.mayHold(byTime[t]) {
				continue
			}
			if err := m.cut(ctx, a, r, byTime[t]); err != nil {
				return err
			}
		}
	}
	return nil
}

// since returns the records of a time and later.
func (a *account) since(t int64) []record {
	first, _ := slices.BinarySearchFunc(a.records, t, func(r record, t int64) int { return cmp.Compare(r.time, t) })
	return a.records[first:]
}

// refs leaves out the letters whose events have been delivered since.
func (b *Box) refs(ctx context.Context, a *account, r record) ([]Ref, error) {
	if !r.listed {
		return b.delivered.leaveOut(a.id, []Ref{{Mark: Mark{r.seq, r.time, r.from}, Bytes: int(r.bytes)}}), nil
	}
	list, err := b.list(ctx, a, r)
	if err != nil {
		return nil, err
	}
	refs := make([]Ref, len(list.Entries))
	for i, e := range list.Entries {
		c := b.index.copies[e.Position]
		if c.bundle == nil {
			return nil, b.invalidateIndex(errOutOfDate)
		}
		refs[i] = Ref{Mark{r.seq, r.time, e.Position}, int(c.size), c.bundle.id, e.Attempts, list.Reason}
	}
	return b.delivered.leaveOut(a.id, refs), nil
}

func (b *Box) find(ctx context.Context, a *account, positions []resource.Position) (answer Answer, err error) {
	for _, r := range a.records {
		if !r.mayHold(positions) {
			continue
		}
		refs, err := b.refs(ctx, a, r)
		if err != nil {
			return Answer{}, err
		}
		for _, ref := range refs {
			if _, asked := slices.BinarySearch(positions, ref.Position); asked {
				answer.Refs = append(answer.Refs, ref)
			}
		}
	}
	return answer, nil
}

func (b *Box) page(ctx context.Context, a *account, q PageQuery) (answer Answer, err error) {
	answer.Last = Mark{Time: a.tally.Newest}
	bytes := 0
	complete := func() bool { return len(answer.Refs) >= q.Limit || bytes >= q.Bytes }
	through := cmp.Or(q.Through.Time, math.MaxInt64)
	records := a.since(max(q.After.Time, q.Only.From))
	passed := len(records) < len(a.records)
	for _, r := range records {
		switch {
		case r.time > through:
			return answer, nil
		case !q.Only.selects(r):
			passed = true
			continue
		// These marks are from before the store was upgraded.
		case q.After.Time == 0 && r.seq <= q.After.Seq, q.Through.Seq != 0 && r.seq > q.Through.Seq:
			continue
		case complete() && r.time > q.After.Time:
			answer.More += int(r.count)
			continue
		}
		refs, err := b.refs(ctx, a, r)
		if err != nil {
			return Answer{}, err
		}
		passed = passed || len(refs) < int(r.count)
		for _, ref := range refs {
			switch {
			case compareMarks(ref.Mark, q.After) <= 0:
				passed = true
			case complete():
				answer.More++
			default:
				answer.Refs, answer.Behind, bytes = append(answer.Refs, ref), passed, bytes+ref.Bytes
			}
		}
	}
	return answer, nil
}

// answerFromStore is for a store that is not upgraded, which has only single letters.
func answerFromStore(ctx context.Context, stored store.DeadLetters, q Query) (answer Answer, err error) {
	if q.Groups != nil || q.Page != nil && q.Page.Only != (Selector{}) {
		return answer, errNoIndex
	}
	if q.Page != nil {
		return pageFromStore(ctx, stored, q.Subscription, *q.Page)
	}
	for _, p := range q.Find {
		letter, err := stored.Letter(ctx, q.Subscription, p)
		if err == nil {
			answer.Refs = append(answer.Refs, refOf(letter))
		} else if !errors.Is(err, store.ErrNotFound) {
			return Answer{}, err
		}
	}
	if len(q.Remove) > 0 {
		err = removeFromStore(ctx, stored, q.Subscription, q.Remove)
	}
	return answer, err
}

func refOf(l store.DeadLetter) Ref {
	return Ref{Mark: Mark{l.Seq, l.Time.UnixNano(), l.Position}, Bytes: l.Size()}
}

func pageFromStore(ctx context.Context, stored store.DeadLetters, subscription store.ID, q PageQuery) (answer Answer, err error) {
	answer.Last.Seq, err = stored.Last(ctx, subscription)
	after, through := q.After.Seq, cmp.Or(q.Through.Seq, answer.Last.Seq)
	if err != nil || after >= through {
		return answer, err
	}
	letters, err := stored.Read(ctx, subscription, after, max(q.Limit, 1))
	if err != nil || len(letters) == 0 || letters[0].Seq > through {
		return answer, err
	}
	bytes := 0
	for _, l := range letters {
		if l.Seq <= through && len(answer.Refs) < q.Limit && bytes < q.Bytes {
			answer.Refs, after, bytes = append(answer.Refs, refOf(l)), l.Seq, bytes+l.Size()
		}
	}
	if after < through {
		var more uint64
		more, err = stored.Count(ctx, subscription, after)
		answer.More = int(more)
	}
	return answer, err
}

// removeFromStore takes one request for as many as are the subscription's oldest.
func removeFromStore(ctx context.Context, stored store.DeadLetters, subscription store.ID, marks []Mark) error {
	marks = slices.SortedFunc(slices.Values(marks), func(a, b Mark) int { return cmp.Compare(a.Seq, b.Seq) })
	oldest, err := stored.Read(ctx, subscription, 0, len(marks))
	if err != nil {
		return err
	}
	n := 0
	for n < len(oldest) && oldest[n].Seq == marks[n].Seq {
		n++
	}
	if n > 0 {
		err = stored.DeleteThrough(ctx, subscription, marks[n-1].Seq)
	}
	for ; n < len(marks) && err == nil; n++ {
		err = stored.DeleteLetter(ctx, subscription, marks[n].Position, marks[n].Seq)
	}
	return err
}
