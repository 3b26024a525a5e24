package bus

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// The catalog's stored records. Times are milliseconds since the epoch.

const (
	keyBus          = "bus."
	keySubscription = "subscription."
)

// key keeps a name's dots from splitting the subject.
func key(prefix, name string) string { return prefix + strings.ReplaceAll(name, ".", "=") }

func keyName(key, prefix string) (string, bool) {
	name, ok := strings.CutPrefix(key, prefix)
	return strings.ReplaceAll(name, "=", "."), ok
}

type busRecord struct {
	Format   int                  `json:"format"`
	UID      store.ID             `json:"uid"`
	Settings resource.BusSettings `json:"settings"`
}

type subRecord struct {
	Format int           `json:"format"`
	UID    store.ID      `json:"uid"`
	Shard  store.ShardID `json:"shard"`
	// Version is the revision that last changed Spec. It is left out when that is this record's own.
	Version uint64          `json:"version,omitempty"`
	Spec    json.RawMessage `json:"spec"`

	// The subscription takes events from Start on. With Backfill, the router may have passed Start already.
	Start    resource.Position `json:"start"`
	Backfill bool              `json:"backfill,omitempty"`
	// Spec's filter applies from From on, and Earlier ones before that, oldest first.
	From    resource.Position `json:"from"`
	Earlier []selection       `json:"earlier,omitempty"`

	PausedAt    int64  `json:"pausedat,omitempty"` // 0 while it runs
	PauseReason string `json:"pausereason,omitempty"`
	PausedFor   int64  `json:"pausedfor,omitempty"` // all earlier pauses together
	Resumes     uint64 `json:"resumes,omitempty"`

	Replay replayRecord `json:"replay,omitzero"`
}

type replayRecord struct {
	Number uint32            `json:"number"`
	From   resource.Position `json:"from"`
	To     resource.Position `json:"to"`
}

// A selection is the part of a subscription that chooses events, and the position from which it did.
type selection struct {
	From    resource.Position `json:"from"`
	Source  string            `json:"source,omitempty"`
	Types   []string          `json:"types,omitempty"`
	Filters json.RawMessage   `json:"filters,omitempty"`
}

func selectionOf(s subscription.Subscription, from resource.Position) selection {
	return selection{From: from, Source: s.Source, Types: s.Types, Filters: s.Filters}
}

func (s selection) same(other selection) bool {
	return s.Source == other.Source && slices.Equal(s.Types, other.Types) && bytes.Equal(encode(s.Filters), encode(other.Filters))
}

func (s selection) compile() (*dialects.Filter, error) {
	filter, err := dialects.Compile(s.Filters)
	if err != nil {
		return nil, err
	}
	return filter.Restrict(s.Source, s.Types), nil
}

// until returns where the i-th earlier selection ended.
func (r *subRecord) until(i int) resource.Position {
	if i+1 < len(r.Earlier) {
		return r.Earlier[i+1].From
	}
	return r.From
}

// earlierAt returns the selection that was in force at p, if that is not the present one. Where it is no longer
// kept, the oldest stands in for it.
func (r *subRecord) earlierAt(p resource.Position) (selection, bool) {
	for i, earlier := range r.Earlier {
		if p < r.until(i) {
			return earlier, true
		}
	}
	return selection{}, false
}

// remembers reports whether the selection in force at p is still kept.
func (r *subRecord) remembers(p resource.Position) bool {
	return p >= r.From || len(r.Earlier) > 0 && p >= r.Earlier[0].From
}

// A sub is one revision of a subscription. It never changes.
type sub struct {
	id       string
	revision uint64
	subRecord
}

func decodeSub(id string, r store.Record) (*sub, error) {
	s := &sub{id: id, revision: r.Revision}
	if err := json.Unmarshal(r.Value, &s.subRecord); err != nil {
		return nil, fmt.Errorf("the stored subscription %q: %w", id, err)
	}
	s.Version = cmp.Or(s.Version, r.Revision)
	return s, nil
}

func (s *sub) spec() (spec subscription.Subscription, err error) {
	err = json.Unmarshal(s.Spec, &spec)
	spec.Version = s.Version
	return spec, err
}

// encode is for our own types, which cannot fail. It leaves < and > alone, because templates are kept as written.
func encode[T any](record T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
