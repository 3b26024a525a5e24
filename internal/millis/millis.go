// Package millis converts the engine's times and durations, which are whole milliseconds, for those who show them.
// It has no clock.
package millis

import "time"

// Time returns the time that lies so many milliseconds after the epoch, in UTC. Zero gives the zero time.
func Time(sinceEpoch int64) time.Time {
	if sinceEpoch == 0 {
		return time.Time{}
	}
	return time.UnixMilli(sinceEpoch).UTC()
}

// Duration returns the length of so many milliseconds.
func Duration(length int64) time.Duration { return time.Duration(length) * time.Millisecond }
