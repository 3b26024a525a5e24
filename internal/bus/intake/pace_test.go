package intake

import (
	"testing"
	"time"
)

func TestOnlyAFloodOfRefusalsIsHeldBack(t *testing.T) {
	var p pacer
	now := time.Unix(0, 0)
	for i := range 1000 {
		now = now.Add(10 * time.Millisecond)
		if pause := p.pause(10<<10, now); pause != 0 {
			t.Fatalf("at 100 a second, refusal %d waits %v", i, pause)
		}
	}

	// One client that sends its next request as soon as it has an answer gets the pace.
	for bytes, want := range map[int]int{0: 200, 4 << 20: 9} {
		answers := 0
		for end := now.Add(100 * time.Second); now.Before(end); answers++ {
			now = now.Add(p.pause(bytes, now))
		}
		if answers/100 != want {
			t.Errorf("bodies of %d bytes got %d answers in 100 s, want %d a second", bytes, answers, want)
		}
	}

	for range 10_000 {
		p.pause(MaxBody, now)
	}
	if during, after := p.pause(0, now), p.pause(0, now.Add(time.Second)); during != maxPause || after != 0 {
		t.Errorf("the pause is %v during a flood, and %v a second after it", during, after)
	}
}
