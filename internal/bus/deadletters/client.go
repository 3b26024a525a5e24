package deadletters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A request works off so many letters at a time, and about so much.
const (
	batchLetters = 1000
	batchBytes   = 1 << 20
	// Letters that are chosen by position may each take a delete of their own, for which the shard's writes wait.
	batchChosen = 50
)

// A Client reads and deletes the dead letters of one subscription, on any replica.
type Client struct {
	Subscription store.ID
	Stored       store.DeadLetters
	// Ask calls [Box.Answer] on the shard's owner. It returns nil if that is of format 1, and so knows no such call.
	Ask func(context.Context, Query) (*Answer, error)
}

func (c Client) ask(ctx context.Context, q Query) (Answer, error) {
	q.Subscription = c.Subscription
	answer, err := c.Ask(ctx, q)
	switch {
	case err != nil:
		return Answer{}, err
	case answer == nil:
		return answerFromStore(ctx, c.Stored, q)
	}
	return *answer, nil
}

// List returns up to limit letters and about so many bytes, oldest first, and the cursor of the next page if there is one.
func (c Client) List(ctx context.Context, cursor string, limit, bytes int) (page []store.DeadLetter, next string, err error) {
	after, err := parseCursor(cursor)
	if err != nil {
		return nil, "", refusal.BadInput("/after", "%.40q is no cursor: follow the Link header of the page before", cursor)
	}
	for {
		answer, err := c.ask(ctx, Query{Page: &PageQuery{After: after, Limit: limit - len(page), Bytes: bytes}})
		if err != nil || len(answer.Refs) == 0 {
			return page, "", err
		}
		letters, err := c.fetch(ctx, answer.Refs, true)
		page, after = append(page, letters...), answer.Refs[len(answer.Refs)-1].Mark
		if err != nil || answer.More == 0 {
			return page, "", err
		}
		for _, ref := range answer.Refs {
			bytes -= ref.Bytes
		}
		if len(page) == limit || bytes <= 0 {
			return page, after.cursor(answer.Last.Seq == 0), nil
		}
	}
}

// cursor is a bare sequence number unless it comes from an index, so that replicas of format 1 can go on from it.
func (m Mark) cursor(indexed bool) string {
	if !indexed {
		return strconv.FormatUint(m.Seq, 10)
	}
	return fmt.Sprintf("%d.%s", m.Time, m.Position)
}

func parseCursor(text string) (m Mark, err error) {
	if text == "" {
		return m, nil
	}
	number, position, indexed := strings.Cut(text, ".")
	n, err := strconv.ParseUint(number, 10, 63)
	if err != nil || !indexed {
		return Mark{Seq: n}, err
	}
	m.Time = int64(n)
	m.Position, err = resource.ParsePosition(position)
	return m, err
}

// Reason returns why the event at a position is a dead letter, or store.ErrNotFound.
func (c Client) Reason(ctx context.Context, p resource.Position) (string, error) {
	answer, err := c.ask(ctx, Query{Find: []resource.Position{p}})
	switch {
	case err != nil:
		return "", err
	case len(answer.Refs) == 0:
		return "", store.ErrNotFound
	case answer.Refs[0].Copies != 0:
		return answer.Refs[0].Reason, nil
	}
	letter, err := c.Stored.Letter(ctx, c.Subscription, p)
	return letter.Reason, err
}

// fetch reads letters from the store. It leaves out those that are gone, and tells the owner of them. Single letters
// that are adjacent in their subscription take one read.
func (c Client) fetch(ctx context.Context, refs []Ref, adjacent bool) (letters []store.DeadLetter, err error) {
	r := reader{Client: c}
	var missing []Mark
	for i, ref := range refs {
		var letter store.DeadLetter
		switch {
		case ref.Copies != 0:
			letter, err = r.listed(ctx, ref)
		case adjacent:
			letter, err = r.single(ctx, ref, len(refs)-i)
		default:
			letter, err = c.Stored.Letter(ctx, c.Subscription, ref.Position)
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			missing = append(missing, ref.Mark)
		case err != nil:
			return nil, err
		default:
			letters = append(letters, letter)
		}
	}
	if len(missing) == 0 {
		return letters, nil
	}
	_, err = c.ask(ctx, Query{Missing: missing})
	return letters, err
}

// A reader keeps what it read last, which often has the next letters too.
type reader struct {
	Client
	copies store.DeadCopies
	ahead  []store.DeadLetter
}

func (r *reader) listed(ctx context.Context, ref Ref) (letter store.DeadLetter, err error) {
	if r.copies.ID != ref.Copies {
		copies, err := r.Stored.Copies(ctx, ref.Copies)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return letter, err
		}
		r.copies = store.DeadCopies{ID: ref.Copies, Copies: copies.Copies}
	}
	i := slices.IndexFunc(r.copies.Copies, func(c store.DeadCopy) bool { return c.Position == ref.Position })
	if i < 0 {
		return letter, store.ErrNotFound
	}
	item := r.copies.Copies[i].Item
	item.Event = eventlog.Detach(item.Event)
	return store.DeadLetter{
		Subscription: r.Subscription, Position: ref.Position, Time: time.Unix(0, ref.Time).UTC(), Attempts: ref.Attempts, Reason: ref.Reason, Item: item,
	}, nil
}

func (r *reader) single(ctx context.Context, ref Ref, limit int) (letter store.DeadLetter, err error) {
	if len(r.ahead) == 0 || r.ahead[0].Seq != ref.Seq {
		r.ahead, err = r.Stored.Read(ctx, r.Subscription, ref.Seq-1, limit)
		if err != nil {
			return letter, err
		}
	}
	if len(r.ahead) == 0 || r.ahead[0].Seq != ref.Seq {
		return r.Stored.Letter(ctx, r.Subscription, ref.Position)
	}
	letter, r.ahead = r.ahead[0], r.ahead[1:]
	return letter, nil
}

// Delete removes the letters at the given positions, or all if that is nil.
func (c Client) Delete(ctx context.Context, positions []resource.Position) (deleted int, err error) {
	s, err := c.choose(ctx, positions)
	for err == nil && s.left > 0 {
		var refs []Ref
		refs, err = s.next(ctx, batchLetters, math.MaxInt)
		if err == nil {
			err = c.remove(ctx, refs)
		}
		if err == nil {
			deleted += len(refs)
		}
	}
	return deleted, err
}

func (c Client) remove(ctx context.Context, refs []Ref) error {
	marks := make([]Mark, len(refs))
	for i, ref := range refs {
		marks[i] = ref.Mark
	}
	_, err := c.ask(ctx, Query{Remove: marks})
	return err
}

// A selection is the letters that a request is for. Those made after it began are not among them: events that fail
// again at once would never let it end.
type selection struct {
	client Client
	// chosen is nil for all letters, of which after is the last that was handed out.
	chosen         []Ref
	after, through Mark
	// left counts those that next has yet to hand out, and size is the mean of the last that were seen.
	left, size int
}

// sizeSample is how many letters tell the size of the rest.
const sizeSample = 100

func meanSize(refs []Ref) int {
	bytes := 0
	for _, ref := range refs {
		bytes += ref.Bytes
	}
	return max(bytes/max(len(refs), 1), 1)
}

// choose looks at all the positions before any is touched.
func (c Client) choose(ctx context.Context, positions []resource.Position) (*selection, error) {
	if positions == nil {
		answer, err := c.ask(ctx, Query{Page: &PageQuery{Limit: sizeSample, Bytes: math.MaxInt}})
		return &selection{client: c, through: answer.Last, left: len(answer.Refs) + answer.More, size: meanSize(answer.Refs)}, err
	}
	positions = slices.Compact(slices.Sorted(slices.Values(positions)))
	answer, err := c.ask(ctx, Query{Find: positions})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(answer.Refs, func(a, b Ref) int { return cmp.Compare(a.Position, b.Position) })
	for _, p := range positions {
		if !slices.ContainsFunc(answer.Refs, func(ref Ref) bool { return ref.Position == p }) {
			return nil, refusal.New(refusal.ErrNotFound, "the subscription has no dead letter at %s", p)
		}
	}
	return &selection{client: c, chosen: answer.Refs, left: len(answer.Refs), size: meanSize(answer.Refs)}, nil
}

// next hands out up to limit letters, and no more once they take so many bytes.
func (s *selection) next(ctx context.Context, limit, bytes int) (refs []Ref, err error) {
	if s.chosen != nil {
		n := 0
		for n < min(limit, len(s.chosen), batchChosen) && bytes > 0 {
			n, bytes = n+1, bytes-s.chosen[n].Bytes
		}
		refs, s.chosen, s.left = s.chosen[:n], s.chosen[n:], s.left-n
		return refs, nil
	}
	answer, err := s.client.ask(ctx, Query{Page: &PageQuery{After: s.after, Through: s.through, Limit: limit, Bytes: bytes}})
	if err != nil {
		return nil, err
	}
	s.left = max(min(s.left-len(answer.Refs), answer.More), 0)
	if len(answer.Refs) > 0 {
		s.after, s.size = answer.Refs[len(answer.Refs)-1].Mark, meanSize(answer.Refs)
	}
	return answer.Refs, nil
}
