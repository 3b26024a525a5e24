package cli

import (
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestCreateWithAHeaderEncoding(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	create := []string{"subscriptions", "create", "raw", "--sink", sink.URL, "--header-encoding", "none"}
	sh.start(create...).exits(1).says("no effect", "binary")
	sh.ok(append(create, "--mode", "binary")...)
	bus.Publish(`{"id":"1","source":"/","type":"t","subject":"Q1 report"}`)
	if got := sink.Wait("", 1)[0].Header.Get("Ce-Subject"); got != "Q1 report" {
		t.Errorf("the subject arrived as %q", got)
	}
	sh.ok("apply", "-f", sh.file("raw.yaml", sh.ok("subscriptions", "get", "raw").stdout.String())).says("raw unchanged")
}
