package dialects_test

import (
	"fmt"
	"log"
	"slices"

	cloudevents "github.com/cloudevents/sdk-go/v2"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	filter := must(dialects.Compile([]byte(`[
		{"prefix": {"type": "com.github.star."}},
		{"sql": "data.sender.login LIKE '%cat'"}
	]`)))
	e := must(event.Parse([]byte(`{"id": "1", "source": "/github", "type": "com.github.star.created",
		"data": {"sender": {"login": "octocat"}}}`)))
	fmt.Println(filter.Match(e))
	// Output: true
}

// An event of the CloudEvents SDK is converted once, and can then meet any
// number of filters.
func Example_cloudEventsSDK() {
	received := cloudevents.NewEvent()
	received.SetID("1")
	received.SetSource("/shop")
	received.SetType("order.paid")
	received.SetExtension("priority", 3)
	if err := received.SetData(cloudevents.ApplicationJSON, map[string]float64{"total": 9.5}); err != nil {
		log.Fatal(err)
	}

	filter := must(dialects.Compile([]byte(`{"sql92": "priority BETWEEN 1 AND 3 AND data.total > 9"}`)))
	fmt.Println(filter.Match(must(event.FromSDK(received))))
	// Output: true
}

func ExampleCompile_error() {
	_, err := dialects.Compile([]byte(`[{"any": [{"tag": "a"}, {"sql": "LENGT(subject) > 3"}]}]`))
	fmt.Println(err)
	// Output: /0/any/1/sql, column 1: there is no function LENGT; did you mean LENGTH?
}

func ExampleFilter_Explain() {
	filter := must(dialects.Compile([]byte(`{"prefix": {"data.sender.type": "User-te"}}`)))
	e := must(event.Parse([]byte(`{"id": "1", "source": "/github", "type": "star", "data": {"sender": {"type": "User"}}}`)))
	fmt.Println(filter.Explain(e).Summary)
	// Output: data.sender.type is "User", which does not start with "User-te"
}

func ExampleFilter_Warnings() {
	filter := must(dialects.Compile([]byte(`{"sql": "NOT type = 'ping'"}`)))
	fmt.Println(filter.Warnings()[0].Detail)
	// Output: NOT binds tightest, so this means (NOT type) = 'ping'; to negate the whole test, write NOT (type = 'ping')
}

func ExampleIndex() {
	index := dialects.NewIndex[string]()
	index.Set("orders", must(dialects.Compile([]byte(`{"prefix": {"type": "order."}}`))))
	index.Set("books", must(dialects.Compile([]byte(`{"exact": {"data.items[*].kind": "book"}}`))))
	index.Set("refunds", must(dialects.Compile([]byte(`{"suffix": {"type": ".refunded"}}`))))

	e := must(event.Parse([]byte(`{"id": "1", "source": "/shop", "type": "order.paid",
		"data": {"items": [{"kind": "pen"}, {"kind": "book"}]}}`)))
	matched := index.Match(e, nil)
	slices.Sort(matched)
	fmt.Println(matched)
	// Output: [books orders]
}
