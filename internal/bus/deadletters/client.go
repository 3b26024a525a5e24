package deadletters

import (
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
	"github.com/eventbus/eventbus/internal/bus/search"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// explainedGroups bounds the letters that are read for their reasons.
const explainedGroups = 20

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

// List returns up to limit letters of a choice and about so many bytes, oldest first, and the cursor of the next page
// if there is one. A page ends after about a second, so with a filter it may be short, or empty.
func (c Client) List(ctx context.Context, choice Choice, cursor string, limit, bytes int) (page []store.DeadLetter, next string, err error) {
	after, err := parseCursor(cursor)
	if err != nil {
		return nil, "", refusal.BadInput("/after", "%.40q is no cursor: follow the Link header of the page before", cursor)
	}
	step := search.Begin(ctx, choice.Filter)
	defer step.End()
	for {
		q := PageQuery{Only: choice.Only, After: after, Limit: limit - len(page), Bytes: bytes}
		if choice.Filter != nil {
			q.Limit, q.Bytes = batchLetters, min(bytes, batchBytes)
		}
		answer, err := c.ask(ctx, Query{Page: &q})
		if err != nil || len(answer.Refs) == 0 {
			return page, "", err
		}
		letters, tried, err := c.match(ctx, step, answer.Refs, choice.Only, limit-len(page))
		page = append(page, letters...)
		if err != nil || answer.More == 0 && len(tried) == len(answer.Refs) {
			return page, "", err
		}
		after = tried[len(tried)-1].Mark
		for _, ref := range refsOf(letters, tried) {
			bytes -= ref.Bytes
		}
		if len(page) == limit || bytes <= 0 || step.Over() {
			return page, after.cursor(answer.Last.Seq == 0), nil
		}
	}
}

// Groups counts the selected letters by cause and status, and has the largest group first.
func (c Client) Groups(ctx context.Context, only Selector) ([]resource.DeadLetterGroup, error) {
	answer, err := c.ask(ctx, Query{Groups: &only})
	if err != nil {
		return nil, err
	}
	groups := make([]resource.DeadLetterGroup, len(answer.Groups))
	for i, g := range answer.Groups {
		groups[i] = resource.DeadLetterGroup{
			Cause: g.Cause, Status: g.Status, Count: g.Count, First: time.Unix(0, g.First).UTC(), Last: time.Unix(0, g.Newest.Time).UTC(),
		}
		if i < explainedGroups {
			groups[i].Reason, err = c.newestReason(ctx, g)
		}
		// A letter that has gone just now leaves its group without a reason.
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return groups, nil
}

func (c Client) newestReason(ctx context.Context, g Group) (string, error) {
	if g.Listed {
		list, err := c.Stored.List(ctx, c.Subscription, time.Unix(0, g.Newest.Time))
		return list.Reason, err
	}
	letter, err := c.Stored.Letter(ctx, c.Subscription, g.Newest.Position)
	return letter.Reason, err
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

// Delete removes the letters of a choice.
func (c Client) Delete(ctx context.Context, choice Choice) (deleted int, err error) {
	s, err := c.choose(ctx, choice)
	for err == nil && s.left() > 0 {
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
