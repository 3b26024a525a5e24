package backlog

import (
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
)

func TestPackedProgressLosesNothing(t *testing.T) {
	const lane = 7
	for _, p := range []Progress{
		{},
		{Matched: 3, Delivered: 3},
		{Matched: 4, Delivered: 3, DeadLettered: 1, LastError: "refused", LastErrorAt: 5, Tally: Tally{Count: 1, Newest: 6}},
		{
			Repair: Repair{Damage: "a gap"}, LastRequestAt: 8, AskedAt: 9, AllowedRate: 0.5, AlarmOpen: true,
			FilterErrors: resource.FilterErrors{Count: 2, Last: resource.FilterError{Position: 10, Detail: "no number"}},
		},
	} {
		packed := p.Pack(lane)
		if got := packed.Unpack(); got != p {
			t.Errorf("got %+v, want %+v", got, p)
		}
		if got, want := packed.AppendTo(nil, lane), AppendLane(nil, lane, &p, nil); p != (Progress{}) && string(got) != string(want) {
			t.Errorf("a snapshot gets %x for %+v, want %x", got, p, want)
		}
	}
}
