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

func TestOnlyABusyWriterWithLittleToWriteWaitsForMore(t *testing.T) {
	for name, c := range map[string]struct {
		served, waitingBytes int
		took, want           time.Duration
	}{
		"few requests":   {busyRequests - 1, 0, time.Millisecond, 0},
		"many requests":  {busyRequests, 1000, time.Millisecond, time.Millisecond},
		"a slow write":   {100, 0, time.Second, maxGatherTime},
		"much is queued": {100, PackBytes / 2, time.Millisecond, 0},
	} {
		if got := gatherTime(c.served, c.waitingBytes, c.took); got != c.want {
			t.Errorf("%s: it waits %s, want %s", name, got, c.want)
		}
	}
}
