package intake

import (
	"testing"

	"github.com/eventbus/eventbus/internal/bus/catalog"
)

func TestAFloodOfSlowBodiesLeavesRoomForAnotherSource(t *testing.T) {
	i := New(Config{MaxConnections: 10_000})
	flooded, other := &Source{intake: i, record: &catalog.Source{}}, &Source{intake: i, record: &catalog.Source{}}
	flooded.record.UID, other.record.UID = 1, 2
	held, small := 0, 0
	for range 5000 {
		a := flooded.Allow(crowdedBody)
		held += min(a.Bytes, crowdedBody)
		if a.Bytes == crowdedBody {
			small++
		}
	}
	if held > unverifiedMemory*2/3 || small < 300 {
		t.Errorf("the flood holds %d MiB, with %d bodies beyond its share", held>>20, small)
	}
	if other.Allow(MaxBody).Crowded() {
		t.Error("another source has no room for its largest body")
	}
}
