package eventlog

import (
	"testing"
	"time"
)

func TestAWriteWaitsLongerForAFullLogWhileRoomIsBeingMade(t *testing.T) {
	full := time.Now()
	for _, c := range []struct {
		lastStep, now time.Duration
		refused       bool
	}{
		{-time.Hour, time.Second, false},
		{-time.Hour, 3 * time.Second, true},
		{4 * time.Second, 5 * time.Second, false},
		{2 * time.Second, 5 * time.Second, true},
		{11 * time.Second, 11 * time.Second, true},
	} {
		w := writer{fullSince: full}
		w.makingRoom.Store(new(full.Add(c.lastStep)))
		if w.outOfPatience(full.Add(c.now)) != c.refused {
			t.Errorf("wrong for %+v", c)
		}
	}
}
