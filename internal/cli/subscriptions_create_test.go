package cli

import (
	"net/http"
	"strings"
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

func TestCreateChoosesTheProtocol(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t).URL
	nats := "nats" + strings.TrimPrefix(sink, "http") // Nothing is sent to it.
	sh.ok("buses", "create", "answers")
	for name, c := range map[string]struct{ flags, said, stored string }{
		"pulled":  {"--pull", "takes its events", `"protocol":"PULL"`},
		"mirror":  {"--sink " + nats + " --subject a.<$.type> --no-jetstream", nats + ", subject a.<$.type>", `"jetstream":false`},
		"replied": {"--sink " + sink + " --reply answers --handshake bus.example.com", "with replies to bus answers", `"handshake":"bus.example.com"`},
	} {
		sh.ok(append([]string{"subscriptions", "create", name}, strings.Fields(c.flags)...)...).says(c.said)
		bus.Do(http.MethodGet, "/subscriptions/"+name, "").Want(http.StatusOK, c.stored)
		sh.ok("apply", "-f", sh.file(name+".yaml", sh.ok("subscriptions", "get", name).stdout.String())).says(name + " unchanged")
	}
	for flags, want := range map[string]string{
		"":                                "--pull",
		"--pull --sink " + sink:           "has no sink",
		"--sink " + nats:                  "go together",
		"--sink " + sink + " --subject a": "--exact subject=",
	} {
		sh.start(append([]string{"subscriptions", "create", "a"}, strings.Fields(flags)...)...).exits(exitMisuse).says(want)
	}
	sh.start("subscriptions", "create", "a", "--pull", "--reply", "answers").exits(1).says("reply is for HTTP")
}
