package deadletters

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/search"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// A request works off so many letters at a time, and about so much.
const (
	batchLetters = 1000
	batchBytes   = 1 << 20
	// Letters that lie among others which stay may each take a delete of their own, for which the shard's writes wait.
	batchScattered = 50

	// sizeSample is how many letters tell the size of the rest.
	sizeSample = 100
)

// A Choice says which of a subscription's letters a request is about. Its zero value is all of them.
type Choice struct {
	// Positions, unless it is nil, names the letters, and the rest does not count.
	Positions []resource.Position
	Only      Selector
	// Filter is nil, or has to match their events.
	Filter *dialects.Filter
}

// Narrowed reports whether the choice needs an index.
func (c Choice) Narrowed() bool { return c.Only != Selector{} || c.Filter != nil }

// A selection hands out the letters of a choice. Those that are made after it began are not among them.
type selection struct {
	client Client
	choice Choice
	// chosen has letters that were found and not yet handed out. If they are scattered, others stay before or between them.
	chosen    []Ref
	scattered bool
	// The owner has about so many unseen letters, which lie after one mark and up to another.
	unseen         int
	after, through Mark
	// size is the mean of the last that were seen.
	size int
}

// left counts the letters that next has yet to hand out. With a filter they may turn out to be fewer.
func (s *selection) left() int { return len(s.chosen) + s.unseen }

func meanSize(refs []Ref) int {
	bytes := 0
	for _, ref := range refs {
		bytes += ref.Bytes
	}
	return max(bytes/max(len(refs), 1), 1)
}

// choose looks at all the positions before any is touched.
func (c Client) choose(ctx context.Context, choice Choice) (*selection, error) {
	if choice.Positions == nil {
		answer, err := c.ask(ctx, Query{Page: &PageQuery{Only: choice.Only, Limit: sizeSample, Bytes: math.MaxInt}})
		return &selection{client: c, choice: choice, through: answer.Last, unseen: len(answer.Refs) + answer.More, size: meanSize(answer.Refs)}, err
	}
	positions := slices.Compact(slices.Sorted(slices.Values(choice.Positions)))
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
	return &selection{client: c, chosen: answer.Refs, scattered: true, size: meanSize(answer.Refs)}, nil
}

// next hands out up to limit letters, and no more once they take so many bytes. It returns none only at the end.
func (s *selection) next(ctx context.Context, limit, bytes int) ([]Ref, error) {
	for len(s.chosen) == 0 && s.unseen > 0 {
		if err := s.find(ctx, limit, bytes); err != nil {
			return nil, err
		}
	}
	n, records := 0, 0
	for n < min(limit, len(s.chosen)) && bytes > 0 {
		if s.scattered && (n == 0 || s.chosen[n].Seq != s.chosen[n-1].Seq) {
			records++
		}
		if records > batchScattered {
			break
		}
		n, bytes = n+1, bytes-s.chosen[n].Bytes
	}
	refs := s.chosen[:n]
	s.chosen = s.chosen[n:]
	return refs, nil
}

// find asks the owner for the next letters. Without a filter it asks for no more than are about to be handed out, so
// that none is handed out long after it was seen.
func (s *selection) find(ctx context.Context, limit, bytes int) error {
	q := PageQuery{Only: s.choice.Only, After: s.after, Through: s.through, Limit: limit, Bytes: bytes}
	if s.choice.Filter != nil {
		q.Limit, q.Bytes = batchLetters, batchBytes
	}
	answer, err := s.client.ask(ctx, Query{Page: &q})
	if err != nil {
		return err
	}
	if len(answer.Refs) == 0 {
		s.unseen = 0
		return nil
	}
	found, tried := answer.Refs, answer.Refs
	if s.choice.Filter != nil {
		step := search.Begin(ctx, s.choice.Filter)
		defer step.End()
		var letters []store.DeadLetter
		letters, tried, err = s.client.match(ctx, step, answer.Refs, s.choice.Only, len(answer.Refs))
		if err != nil {
			return err
		}
		found = refsOf(letters, tried)
	}
	s.chosen, s.scattered = found, answer.Behind || len(found) < len(tried)
	s.unseen = max(min(s.unseen, len(answer.Refs)+answer.More)-len(tried), 0)
	s.after, s.size = tried[len(tried)-1].Mark, meanSize(tried)
	return nil
}

// refsOf returns those of the refs that are for the letters.
func refsOf(letters []store.DeadLetter, refs []Ref) []Ref {
	wanted := make(map[resource.Position]bool, len(letters))
	for _, l := range letters {
		wanted[l.Position] = true
	}
	return slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return !wanted[ref.Position] })
}

// match reads letters, and returns those whose events the step's filter takes. It stops at limit of those, or when the
// step is over, and says which of the refs it has tried by then: at least one.
func (c Client) match(ctx context.Context, step *search.Step, refs []Ref, only Selector, limit int) (matched []store.DeadLetter, tried []Ref, err error) {
	letters, err := c.fetch(ctx, refs, only.adjacent())
	if err != nil {
		return nil, nil, err
	}
	for _, l := range letters {
		wanted, err := step.Match(l.Position, l.Item.Event)
		if err != nil {
			return nil, nil, err
		}
		if wanted {
			matched = append(matched, l)
		}
		if len(matched) == limit || step.Over() {
			return matched, refs[:1+slices.IndexFunc(refs, func(ref Ref) bool { return ref.Position == l.Position })], nil
		}
	}
	return matched, refs, nil
}
