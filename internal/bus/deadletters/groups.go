package deadletters

import (
	"cmp"
	"slices"

	"github.com/eventbus/eventbus/internal/resource"
)

// A Selector narrows a subscription's letters by what the index knows of them. A zero field leaves none out.
type Selector struct {
	Cause resource.DeadLetterCause `json:"cause,omitempty"`
	// Status is 0 for the letters that have none.
	Status *int `json:"status,omitempty"`
	// From and To are included, and are nanoseconds since the epoch.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
}

func (s Selector) selects(r record) bool {
	return (s.Cause == "" || s.Cause == resource.DeadLetterCauses[r.kind.cause]) && (s.Status == nil || *s.Status == int(r.kind.status)) &&
		r.time >= s.From && (s.To == 0 || r.time <= s.To)
}

// adjacent reports whether no other letter of the subscription lies between those that are selected.
func (s Selector) adjacent() bool { return s.Cause == "" && s.Status == nil }

// A Group counts the letters of one kind.
type Group struct {
	Cause  resource.DeadLetterCause `json:"cause"`
	Status int                      `json:"status,omitempty"`
	Count  uint64                   `json:"count"`
	First  int64                    `json:"first"`
	// Newest is the last record, which is a list if Listed says so.
	Newest Mark `json:"newest"`
	Listed bool `json:"listed,omitempty"`
}

// groups has the largest first. There are fewer than a thousand, since a status has three digits.
func (a *account) groups(only Selector) (groups []Group) {
	places := map[kind]int{}
	for _, r := range a.records {
		if !only.selects(r) {
			continue
		}
		i, known := places[r.kind]
		if !known {
			i = len(groups)
			places[r.kind], groups = i, append(groups, Group{Cause: resource.DeadLetterCauses[r.kind.cause], Status: int(r.kind.status), First: r.time})
		}
		g := &groups[i]
		g.Count, g.Newest, g.Listed = g.Count+uint64(r.count), Mark{r.seq, r.time, r.from}, r.listed
	}
	slices.SortStableFunc(groups, func(p, q Group) int { return cmp.Compare(q.Count, p.Count) })
	return groups
}
