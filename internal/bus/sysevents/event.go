// Package sysevents makes the events about the installation, and stores them on the system bus: what people have
// changed, and what has gone wrong.
package sysevents

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Type is that of a system event, after "eventbus.".
type Type string

// These are about what someone did.
const (
	SubscriptionCreated  Type = "subscription.created"
	SubscriptionUpdated  Type = "subscription.updated"
	SubscriptionDeleted  Type = "subscription.deleted"
	SubscriptionPaused   Type = "subscription.paused"
	SubscriptionResumed  Type = "subscription.resumed"
	SubscriptionReplayed Type = "subscription.replayed"
	SubscriptionRedriven Type = "subscription.redriven"
	SubscriptionPurged   Type = "subscription.purged"
	BusCreated           Type = "bus.created"
	BusUpdated           Type = "bus.updated"
	BusDeleted           Type = "bus.deleted"
	SourceCreated        Type = "source.created"
	SourceUpdated        Type = "source.updated"
	SourceDeleted        Type = "source.deleted"
	TypeCreated          Type = "type.created"
	TypeUpdated          Type = "type.updated"
	TypeDeleted          Type = "type.deleted"
	TokenCreated         Type = "token.created"
	TokenDeleted         Type = "token.deleted"
	StoreBackedUp        Type = "store.backedup"
)

// These are about trouble, and its end.
const (
	SubscriptionDown         Type = "subscription.down"
	SubscriptionRecovered    Type = "subscription.recovered"
	SubscriptionDeadLettered Type = "subscription.deadlettered"
	SubscriptionLost         Type = "subscription.lost"
	SubscriptionFilterErrors Type = "subscription.filtererrors"
	SourceRefused            Type = "source.refused"
	TypeViolated             Type = "type.violated"
	StoreDamaged             Type = "store.damaged"
)

// phrases say what has happened to a subject. One that has no phrase here "was" the last word of its type.
var phrases = map[Type]string{
	SubscriptionReplayed:     "was given a replay",
	SubscriptionRedriven:     "had dead letters redriven",
	SubscriptionPurged:       "had dead letters deleted",
	TokenDeleted:             "was revoked",
	StoreBackedUp:            "was backed up",
	SubscriptionDown:         "is down",
	SubscriptionRecovered:    "has recovered",
	SubscriptionDeadLettered: "has made dead letters",
	SubscriptionLost:         "has lost events",
	SubscriptionFilterErrors: "has a filter that fails on events",
	SourceRefused:            "has refused requests or messages",
	TypeViolated:             "has events that do not fit its schema",
	StoreDamaged:             "is damaged",
}

// A Subject is the thing that an event is about. Bus and Tenant are empty where it has none.
type Subject struct{ ID, Bus, Tenant string }

// A Report is a system event that is yet to be made.
type Report struct {
	Type    Type
	Subject Subject
	// Count is how many events, requests or findings it stands for, and Detail says more about the last of them.
	Count  uint64
	Detail string
	// Version is that of a subscription or a source after a write. The events of concurrent writes may come in any order.
	Version uint64
	Change  Change
}

// data is that of every system event.
type data struct {
	// Summary is a sentence for people, so that an alert needs no template for each type.
	Summary string `json:"summary"`
	Bus     string `json:"bus,omitempty"`
	Count   uint64 `json:"count,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Version uint64 `json:"version,omitempty"`
	Change
}

// A draft is a Report that waits to be stored. It keeps its id, so that a repeated write can be told for one.
type draft struct {
	Report
	id, actor string
	time      time.Time
	// done is nil unless someone waits for the write.
	done chan struct{}
}

func newDraft(r Report, actor string, now time.Time) *draft {
	return &draft{Report: r, id: strings.ToLower(rand.Text()), actor: actor, time: now}
}

// size is about what a draft takes, in memory and as an event.
func (d *draft) size() int {
	const overhead = 400
	return overhead + 2*len(d.Detail) + len(d.Change.Before) + len(d.Change.After)
}

func (d *draft) event() (event.Event, error) {
	attributes := slices.DeleteFunc([]event.Attribute{
		{Name: "id", Value: d.id}, {Name: "source", Value: "/eventbus"}, {Name: "type", Value: "eventbus." + string(d.Type)},
		{Name: "subject", Value: d.Subject.ID}, {Name: "time", Value: d.time.UTC().Format(time.RFC3339Nano)},
		{Name: "datacontenttype", Value: "application/json"},
		{Name: "actor", Value: d.actor}, {Name: tenant.Extension, Value: d.Subject.Tenant},
	}, func(a event.Attribute) bool { return a.Value == "" })
	text := codec.JSON(data{Summary: d.summary(), Bus: d.Subject.Bus, Count: d.Count, Detail: d.Detail, Version: d.Version, Change: d.Change})
	return event.New(attributes, event.Data{Kind: event.JSONData, Bytes: string(text)})
}

func (d *draft) summary() string {
	kind, verb, _ := strings.Cut(string(d.Type), ".")
	words := []string{"The", kind}
	if kind != "store" {
		words = append(words, d.Subject.ID)
	}
	if d.Subject.Tenant != "" {
		words = append(words, "of", d.Subject.Tenant)
	}
	words = append(words, cmp.Or(phrases[d.Type], "was "+verb))
	if d.actor != "" {
		words = append(words, "by", d.actor)
	}
	if d.Count > 0 {
		words = append(words, fmt.Sprintf("(%d)", d.Count))
	}
	summary := strings.Join(words, " ")
	if more := cmp.Or(d.Detail, strings.Join(d.Change.Changed, ", ")); more != "" {
		return summary + ": " + more
	}
	return summary + "."
}
