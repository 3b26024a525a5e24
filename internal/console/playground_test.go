package console_test

import (
	"net/http"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestPlayground(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	bus.Publish(order("small", 5), order("large", 500), order("tiny", 1))
	b := openTab(t, bus, "/playground", http.StatusBadRequest)

	b.see(".output", "Acme Ltd paid 249.90")
	for _, example := range [][2]string{{"1", "ACME LTD"}, {"3", `"order": 10482`}, {"4", `"country": "DE"`}, {"2", `"units": 1`}} {
		b.run(`const e = find('.examples'); e.value = %s; e.dispatchEvent(new Event('change'))`, example[0])
		b.see(".output", example[1])
	}

	b.fill("[name=filters]", `{"sql": "type = \"order.paid\" AND data.total < 100"}`)
	b.see(".verdict", "Does not match")
	b.see(".mark.good", `type = \"order.paid\"`)
	b.see(".mark.bad", "data.total < 100")
	b.see(".clause.bad", "249.90")

	b.fill("[name=filters]", `{"sql": "type = '😀' AND LENGTHS(id) > 1"}`)
	b.see(".problems", "Line 1, column 25")
	b.see(".mark.wavy", "LENGTHS")
	b.see(".verdict", "Not evaluated")

	b.fill("[name=filters]", `{"sql": "id = 'a' OR id = 'b' AND TRUE",}`)
	b.see(".problems", "Line 1, column 41: Expected a key")
	b.fill("[name=filters]", `{"sql": "id = 'a' OR id = 'b' AND TRUE"}`)
	b.see(".problems .warn", "(id = 'a' OR id = 'b') AND TRUE")

	b.fill("[name=filters]", `[{"sql": "data.total > 100"}]`)
	b.fill("[name=transformer]", `{"pipeline": [{"command": ["upper_case", "$.data.none"]}]}`)
	b.see(".output", "would become a dead letter")
	b.fill("[name=transformer]", `{"pipeline": [{"command": ["create", "$.data.rate", 2.50]}]}`)
	b.click("button", "Try on recent events")
	b.see(".recent", "1 of 3 events matched")
	b.click(".samples button", "large")
	b.see(".output", `"total": 500`)

	b.fill("[name=event]", `{"id": "mine", "source": "/s", "type": "t", "data": {"total": 101, "more": `+fragile+`}}`)
	b.see(".output", `"2": 9007199254740993`)
	b.click("button", "Save as a subscription")
	b.see("dialog [name=filters]", "data.total > 100")
	b.see("dialog [name=transformer]", "2.50")
	b.fill("dialog [name=name]", "large")
	b.fill("dialog [name=sink]", "nowhere")
	b.click("dialog button", "Create the subscription")
	b.see("dialog [name=sink][aria-invalid=true]", "")
	b.fill("dialog [name=sink]", sink.URL)
	b.click("dialog button", "Create the subscription")
	b.see("h1", "large")

	b.click("nav a", "Playground")
	b.click("button", "Send the event")
	wantInOrder(t, sink.Wait("", 1)[0].Body, fragile, "2.50")
	b.click(".toast a", "See its trace")
	b.see(".fate", "Delivered")
}
