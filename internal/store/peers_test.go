package store

import (
	"context"
	"strings"
	"testing"
)

func TestAPeersAnswerThatIsTooLargeNamesTheLimit(t *testing.T) {
	x := startExternal(t, t.TempDir())
	asking, answering := x.open(Config{}), x.open(Config{})
	stop, err := answering.ServePeers(7, func(context.Context, []byte) ([]byte, error) { return make([]byte, 2<<20), nil })
	ok(t, err, answering.conn.Flush())
	defer stop()
	if _, err := asking.CallPeer(background, 7, nil); err == nil || !strings.Contains(err.Error(), "max_payload") {
		t.Errorf("got %v", err)
	}
}
