package catalog

import (
	"reflect"
	"testing"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func TestASubscriptionKeepsEveryFieldOfItsRecord(t *testing.T) {
	record := SubscriptionRecord{
		Format: 2, UID: 3, Shard: store.ShardID{Bus: 4, Number: 5}, Tenant: "acme", Version: 6, Spec: []byte(`{"sink": "é"}`),
		Start: 7, Backfill: true, From: 8, History: History{Resumes: 9},
	}
	for field, value := range reflect.ValueOf(record).Fields() {
		if value.IsZero() {
			t.Errorf("the test does not set %s", field.Name)
		}
	}
	if got := NewSubscription("s", record).Record(); !reflect.DeepEqual(got, record) {
		t.Errorf("got %+v, want %+v", got, record)
	}
}

func TestTheDefaultsOfASpecTakeLittleMemory(t *testing.T) {
	parsed, err := subscription.Parse([]byte(`{"sink": "https://example.com/hook"}`))
	if err != nil {
		t.Fatal(err)
	}
	spec := codec.JSON(parsed)
	if got := len(compressSpec(spec)); got > len(spec)/5 {
		t.Errorf("%s takes %d bytes of %d: bring usualWords up to date", spec, got, len(spec))
	}
}
