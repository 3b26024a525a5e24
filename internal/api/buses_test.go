package api_test

import (
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestABusWithWarningsCanBeWrittenBackAsItWasRead(t *testing.T) {
	t.Parallel()
	b := apptest.Start(t)
	read := b.Do("PUT", "/buses/brief", `{"retention": "1m", "dedupwindow": "10m"}`).Want(201, `"warnings"`)
	b.Do("PUT", "/buses/brief", read.Body).Want(200, read.Body)
}
