package dialects_test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/eventbus/eventbus/pkg/dialects"
)

func TestProblems(t *testing.T) {
	e := eventOf(t, `{"total":"1,250.00","price":"12.50","id":5,"note":null,"who":{"a":1},"items":[{"qty":"two"},{"qty":3}]}`)
	for filter, want := range map[string]string{
		in("sql", "data.total > 100"):                     `data.total: "1,250.00" cannot be read as a Number`,
		in("sql", "100 < data.total"):                     `data.total: "1,250.00" cannot be read as a Number`,
		in("sql", "data.total = 100"):                     `data.total: "1,250.00" cannot be read as a Number`,
		in("sql", "data.id / 0 = 1"):                      `data.id: division by zero`,
		in("sql", "data.items[*].qty > 5"):                `data.items[*].qty: "two" cannot be read as a Number`,
		in("sql92", "data.total BETWEEN 1 AND 2"):         `data.total: "1,250.00" cannot be read as a Number`,
		in("sql92", "data.total = 7"):                     `data.total: "1,250.00" cannot be read as a Number`,
		in("sql92", "data.id STARTSWITH 'a'"):             `data.id: 5 is not a String`,
		`{"not":{"sql":"data.total > 100"}}`:              `data.total: "1,250.00" cannot be read as a Number`,
		`{"exact":{"data.who":"ana"}}`:                    `data.who: an object is not a String`,
		onData(`{"price":[{"numeric":[">",100]}]}`):       `data.price: "12.50" is not a Number`,
		onData(`{"id":["a",{"prefix":"b"},true]}`):        `data.id: 5 is not a String or a Boolean`,
		in("sql", "data.price > 100"):                     "",
		in("sql", "data.absent > 100 OR data.note > 1"):   "",
		in("sql", "data.items[*].qty > 2"):                "",
		in("sql", "type = 'other' AND data.total > 100"):  "",
		in("sql92", "data.absent CONTAINS 'a'"):           "",
		onData(`{"note":[1],"who":[1]}`):                  "",
		onData(`{"id":["a",6]}`):                          "",
		onData(`{"id":[{"anything-but":"a"}],"x":[1]}`):   "",
		`{"pattern":{"data.total":[1],"type":["other"]}}`: "",
	} {
		f, index := compile(t, filter), dialects.NewIndex[int]()
		index.Set(1, f)
		var verdicts dialects.Verdicts[int]
		index.Try(e, &verdicts, nil)
		_, alone, err := f.TryContext(context.Background(), e)
		if got := maps.Collect(verdicts.Problems())[1].String(); got != want || err != nil || (alone == nil) != (want == "") {
			t.Errorf("%s: the index reports %q and the filter %v, want %q", filter, got, alone, want)
		}
	}
}

func TestSamplesReachEveryFilterInTime(t *testing.T) {
	const filters = 1000
	index := dialects.NewIndex[int]()
	for i := range filters {
		index.Set(i, compile(t, in("sql", fmt.Sprint("data.total > ", i))))
	}
	e, told := eventOf(t, `{"total":"1,250.00"}`), map[int]dialects.Problem{}
	var verdicts dialects.Verdicts[int]
	for range 5000 {
		index.Try(e, &verdicts, nil)
		sample := maps.Collect(verdicts.Problems())
		if len(sample) > 32 {
			t.Fatalf("one event tried %d filters", len(sample))
		}
		maps.Copy(told, sample)
	}
	if len(told) < filters {
		t.Errorf("only %d filters were told", len(told))
	}
}
