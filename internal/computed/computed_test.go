package computed

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/event"
)

type texts = map[string]string

var sink = must(webhook.ParseURL("https://sink.test/base?fixed=1"))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withValue(value any) event.Event {
	return must(event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/shop","type":"t","data":{"v":%s}}`, must(json.Marshal(value)))))
}

func TestValuesAreEscapedForTheirPlace(t *testing.T) {
	templates := must(Compile(sink, "/users/<$.data.v>", texts{"q r": "is <$.data.v>", "from": "<$.source>"}, texts{"X-V": "v=<$.data.v>"}))
	for value, want := range map[any][3]string{
		42:            {"/users/42", "is%2042", "v=42"},
		true:          {"/users/true", "is%20true", "v=true"},
		"a b/c?d#e&f": {"/users/a%20b%2Fc%3Fd%23e%26f", "is%20a%20b%2Fc%3Fd%23e%26f", "v=a b/c?d#e&f"},
		"%2e%2e":      {"/users/%252e%252e", "is%20%252e%252e", "v=%2e%2e"},
		"café":        {"/users/caf%C3%A9", "is%20caf%C3%A9", "v=café"},
		"a\r\nB: c":   {"/users/a%0D%0AB%3A%20c", "is%20a%0D%0AB%3A%20c", "v=a%0D%0AB%3A%20c"},
		"a ":          {"/users/a%20", "is%20a%20", "v=a%20"},
	} {
		got := must(templates.Fill(withValue(value)))
		if got.Path != want[0] || got.Query != "from=%2Fshop&q%20r="+want[1] || got.Headers["X-V"] != want[2] {
			t.Errorf("%q gave %+v, want %q", value, got, want)
		}
	}
}

func TestAnEventThatDoesNotFitIsRefusedWithoutItsValue(t *testing.T) {
	const v = "<$.data.v>"
	long := strings.Repeat("hush", 1500)
	for _, c := range []struct {
		path           string
		query, headers texts
		value          any
		want           string
	}{
		{path: "/" + v, value: nil, want: "the path cannot be computed: the event has no value for <$.data.v>"},
		{query: texts{"a": v}, value: []string{"hush"}, want: "the query cannot be computed: <$.data.v> is an object or an array"},
		{headers: texts{"A": "<$.subject>"}, want: "the header A cannot be computed: the event has no value for <$.subject>"},
		{path: "/users/" + v, value: "", want: "is empty"},
		{path: "/users/" + v, value: "/", want: "only slashes"},
		{path: "/users/" + v, value: "..", want: ". or .."},
		{path: "/users/" + v, value: "hush/../../admin", want: ". or .."},
		{path: "/users/" + v + v, value: ".", want: ". or .."},
		{path: "/users/." + v, value: ".", want: ". or .."},
		{path: "/" + v, value: long + long, want: "has 12000 bytes in this event, over the limit of 8000"},
		{path: "/" + v, query: texts{"a": v}, value: long, want: "the URL would have more than the limit of 8000"},
		{headers: texts{"A": v + v}, value: long, want: "more than the limit of 8000"},
		{headers: texts{"A": v, "B": v, "C": v}, value: long, want: "16 KiB in all"},
	} {
		_, err := must(Compile(sink, c.path, c.query, c.headers)).Fill(withValue(c.value))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %.200v, want %s", err, c.want)
		}
	}
}

// Whatever the template and the value, a server reads one request, for a resource below the sink's, with no other
// parameter or header than those that were named.
func FuzzFill(f *testing.F) {
	for _, value := range []string{"7", "..", "a/../..", "\r\nHost: b", "&a=b#", " ", "%"} {
		f.Add("/users/<$.data.v>", value)
		f.Add("/%2<$.data.v>/.<$.data.v>", value)
	}
	f.Fuzz(func(t *testing.T, template, value string) {
		templates, err := Compile(sink, template, texts{"q": "<$.data.v>"}, texts{"X-V": "<$.data.v>"})
		if err != nil || !utf8.ValidString(value) {
			return
		}
		added, err := templates.Fill(withValue(value))
		if err != nil {
			return
		}
		head := "POST " + must(sink.Extend(added.Path, added.Query)).Target + " HTTP/1.1\r\nX-V: " + added.Headers["X-V"] + "\r\n\r\n"
		request := must(http.ReadRequest(bufio.NewReader(strings.NewReader(head))))
		query := must(url.ParseQuery(request.URL.RawQuery))
		if !strings.HasPrefix(path.Clean(request.URL.Path)+"/", "/base/") || len(query) != 2 || query.Get("q") != value ||
			len(request.Header) != 1 || request.Header.Get("X-V") != added.Headers["X-V"] {
			t.Errorf("the request is %q", head)
		}
	})
}
