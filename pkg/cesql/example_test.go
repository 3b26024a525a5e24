package cesql_test

import (
	"fmt"
	"log"

	cloudevents "github.com/cloudevents/sdk-go/v2"

	"github.com/eventbus/eventbus/pkg/cesql"
	"github.com/eventbus/eventbus/pkg/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	expression := must(cesql.Parse("type LIKE 'order.%' AND data.total > 9"))
	e := must(event.Parse([]byte(`{"id": "1", "source": "/shop", "type": "order.paid", "data": {"total": 9.5}}`)))
	fmt.Println(expression.Match(e))
	// Output: true
}

func Example_cloudEventsSDK() {
	received := cloudevents.NewEvent()
	received.SetID("1")
	received.SetSource("/shop")
	received.SetType("order.paid")
	received.SetExtension("hop", 2)

	fmt.Println(must(cesql.Parse("hop < 5")).Match(must(event.FromSDK(received))))
	// Output: true
}

func ExampleExpression_Evaluate() {
	e := must(event.Parse([]byte(`{"id": "1", "source": "/shop", "type": "order.paid", "data": {"total": 0.1}}`)))
	for _, source := range []string{"UPPER(type)", "data.total + 0.2", "1 + region"} {
		value, err := must(cesql.Parse(source)).Evaluate(e)
		fmt.Printf("%T %v, error: %v\n", value, value, err)
	}
	// Output:
	// string ORDER.PAID, error: <nil>
	// cesql.Number 0.3, error: <nil>
	// int32 0, error: column 5: region is missing
}
