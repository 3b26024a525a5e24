package dialects_test

import (
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func compile(t fataler, filter string) *dialects.Filter {
	t.Helper()
	f, err := dialects.Compile([]byte(filter))
	if err != nil {
		t.Fatalf("%s: %v", filter, err)
	}
	return f
}

func parseEvent(t fataler, text string) event.Event {
	t.Helper()
	e, err := event.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

// verdict matches in every way, which must agree.
func verdict(t fataler, f *dialects.Filter, e event.Event) bool {
	t.Helper()
	index := dialects.NewIndex[int]()
	index.Set(1, f)
	direct, explained, indexed := f.Match(e), f.Explain(e), index.Match(e, nil)
	if explained.Matched() != direct || (len(indexed) == 1) != direct {
		t.Fatalf("Match gives %v, the index %v and Explain %+v", direct, indexed, explained)
	}
	quick, undecided := try(index, e, nil)
	inTurns, err := f.MatchContext(context.Background(), e)
	if len(undecided) == 0 && (len(quick) == 1) != direct || inTurns != direct || err != nil {
		t.Fatalf("Match gives %v, Try %v and %v, and MatchContext %v and %v", direct, quick, undecided, inTurns, err)
	}
	return direct
}

func TestCases(t *testing.T) {
	content, err := os.ReadFile("testdata/filters.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Events map[string]event.Event
		Cases  []struct {
			Event        string
			Filter, Want json.RawMessage
			Warns        bool
		}
	}
	if err := json.Unmarshal(content, &file); err != nil {
		t.Fatal(err)
	}
	for _, c := range file.Cases {
		t.Run(string(c.Filter), func(t *testing.T) {
			if string(c.Want) == `"refused"` {
				if _, err := dialects.Compile(c.Filter); err == nil {
					t.Error("it compiles")
				}
				return
			}
			f := compile(t, string(c.Filter))
			if got := verdict(t, f, file.Events[c.Event]); got != (string(c.Want) == "true") {
				t.Errorf("got %v: %s", got, f.Explain(file.Events[c.Event]).Summary)
			}
			if c.Warns && len(f.Warnings()) == 0 {
				t.Error("no warning")
			}
		})
	}
}
