package lane_test

import (
	"strings"
	"testing"
)

func TestAnEvictionThatFailsAgainAndAgainTakesNoMoreEachTime(t *testing.T) {
	history, err := runScript("subscribe\npause\npublish 2000\nstore down\n" + strings.Repeat("evict 2000\n", 3) + "store up\nevict 2000\nstatus\n")
	if err != nil {
		t.Fatal(err)
	}
	if refused := strings.Count(history, "cannot store the dead letter"); refused != 3*512 {
		t.Errorf("three tries held %d matches in memory", refused)
	}
	if !strings.Contains(history, "dead letters 1999, backlog 1") {
		t.Errorf("the history ends with %s", history[len(history)-300:])
	}
}
