package dialects_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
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

func TestTheIndexHidesNoProblemOfOneTest(t *testing.T) {
	constants := []string{"'a'", "'5'", "'1.5'", "'true'", "5", "1.5", "TRUE"}
	var filters []string
	for _, dialect := range []string{"sql", "sql92", "cel"} {
		for _, form := range []string{"P = C", "C = P", "P > C", "C > P", "P IN (C, C)", "P", "P AND P", "LOWER(P) = C", "P LIKE C", "P STARTSWITH C", "P BETWEEN C AND 9"} {
			for _, constant := range constants {
				for _, path := range []string{"x", "data.x"} {
					source := strings.NewReplacer("P", path, "C", constant).Replace(form)
					if dialect == "cel" {
						source = strings.NewReplacer(" = ", " == ", "TRUE", "true", " IN (", " in [", ")", "]").Replace(source)
					}
					filters = append(filters, in(dialect, source))
				}
			}
		}
	}
	problems := 0
	for _, filter := range filters {
		f, err := dialects.Compile([]byte(filter))
		// The index may leave out one that can never match, which has a warning, or whose own constant fails a cast.
		if err != nil || len(f.Warnings()) > 0 || strings.Contains(filter, "'1.5'") && strings.Contains(filter, `\u003e`) {
			continue
		}
		index := dialects.NewIndex[int]()
		index.Set(1, f)
		for _, value := range []string{`"b"`, `"7"`, `"2.5"`, `"99999999999"`, `"false"`, `7`, `0`, `2.5`, `false`, `{}`, `[7]`, `null`} {
			attribute := `"x":` + value + ","
			if slices.Contains([]string{`2.5`, `{}`, `[7]`, `null`}, value) {
				attribute = "" // No attribute can have these.
			}
			e := parseEvent(t, `{"id":"1","source":"/s","type":"t",`+attribute+`"data":{"x":`+value+`}}`)
			var verdicts dialects.Verdicts[int]
			index.Try(e, &verdicts, nil)
			if _, alone, _ := f.TryContext(context.Background(), e); alone != nil {
				if problems++; len(maps.Collect(verdicts.Problems())) == 0 {
					t.Errorf("%s on %s: the index hides that %v", filter, value, alone)
				}
			}
		}
	}
	if problems < 500 {
		t.Errorf("only %d problems arose", problems)
	}
}

func TestASampleLeavesNoFilterUndecided(t *testing.T) {
	index := dialects.NewIndex[int]()
	for i := range 30 {
		index.Set(i, compile(t, in("sql92", fmt.Sprint(strings.Repeat("data.body NOT CONTAINS 'spam' AND ", 3), "data.code = ", i))))
	}
	var verdicts dialects.Verdicts[int]
	index.Try(eventOf(t, `{"code":"E1","body":"`+strings.Repeat("some text ", 10_000)+`"}`), &verdicts, nil)
	if problems := maps.Collect(verdicts.Problems()); len(verdicts.Undecided()) > 0 || len(problems) == 0 {
		t.Errorf("it leaves %v, and reports %v", verdicts.Undecided(), problems)
	}
}

func TestSamplesReachEveryFilterInTime(t *testing.T) {
	const filters = 1000
	index := dialects.NewIndex[int]()
	for i := range filters {
		// Most have a bucket each, some share one, and some are told apart below that.
		source := fmt.Sprint("data.total > ", min(i, filters-100))
		if i >= filters-50 {
			source = fmt.Sprint("data.total = 5 AND data.n > ", i)
		}
		index.Set(i, compile(t, in("sql", source)))
	}
	e, told := eventOf(t, `{"total":"1,250.00"}`), map[int]dialects.Problem{}
	var verdicts dialects.Verdicts[int]
	// It usually takes a few thousand events. The bound leaves chance no room to fail the test.
	for tries := 0; len(told) < filters && tries < 200_000; tries++ {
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
